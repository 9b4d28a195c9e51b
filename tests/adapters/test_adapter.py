"""Gymnasium's and PettingZoo's environments, by name and as objects."""

import json
import signal

import numpy as np
import pytest
from conftest import assert_same_run, build, cli
from PIL import Image

import tinyiborm
from tinyiborm import UserError
from tinyiborm.envs.protocol import Rollout, stack

pytest.importorskip("pettingzoo")

from gymnasium import spaces
from toys import Echo, Relay

from tests.shared.scripted import Once, Script, duel, played


@pytest.mark.parametrize("algo", ["iborm", "a2c"])
def test_an_unconventional_environment_is_learned_and_closed(algo, tmp_path):
    steps = 2500 if algo == "iborm" else 30_000  # One that samples takes longer to grow sure.
    result = cli("train", "--algo", algo, "--env", "toys:Echo", "--steps", steps, "--out", tmp_path)
    assert f"--steps {steps}" in result.stderr
    ours, random = result.stdout.splitlines()[2:4]
    assert ours.split()[0] == "100.0%" and random.endswith("random")
    assert not Echo.open


@pytest.mark.parametrize("mask_in", ["info", "observation"])
@pytest.mark.parametrize("algo", ["iborm", "smadqn", "a2c"])
def test_different_agents_with_masks_who_leave_early_are_learned(algo, mask_in, tmp_path):
    settings = (
        {"n_step": 1, "gamma": 0.0, "reward_scale": 1.0, "learning_rate": 0.01}
        if algo == "a2c"
        else {}
    )
    task = {"env": "toys:Relay", "env_arg": {"mask_in": mask_in}}
    run = tinyiborm.train(algo, tmp_path, steps=4000, **task, **settings)
    scores = tinyiborm.evaluate(run)
    assert (scores["team_return"], scores["mean_steps"]) == (4, 3)
    env, act, total = Relay(mask_in), tinyiborm.policy(run), 0
    seen, infos = env.reset(seed=1)
    act.reset()
    while env.agents:
        seen, rewards, _, _, infos = env.step(act(seen, infos, env.agents))
        total += sum(rewards.values())
    assert total == 4


def test_an_agent_that_left_adds_no_rows_and_only_a_termination_stops_the_bootstrap(rng):
    method = build("iborm", Relay())
    method.task.reset(rng, 1)
    rows = stack(list(Rollout(method.task, 1).transitions(method.explore)))
    assert rows["trajectory"].tolist() == [0, 1, 1, 1]
    assert rows["continues"].tolist() == [0, 1, 1, 1]
    assert rows["teammate_actions"][:, 0].tolist() == [*rows["action"][[1, 0]], -1, -1]


def test_behaviour_is_formed_from_the_agents_own_observations(rng):
    task = build("iborm", Relay()).task.unwrapped
    task.reset(rng, 1)
    before = task.observe().own[0, 1, 4:8]
    task.step(task.observe().own[..., :4].argmax(-1))
    own, behaviour = task.observe()
    np.testing.assert_array_equal(
        behaviour[0, 1, 0], [*own[0, 1, 4:8], *own[0, 1, 4:8] - before, 1, 0]
    )


def test_simple_spread_goes_through_every_command_and_resumes_exactly(tmp_path, monkeypatch):
    pytest.importorskip("mpe2.simple_spread_v4")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    task = ["--env", "mpe2.simple_spread_v4", "--env-arg", "N=2", "--env-arg", "max_cycles=4"]
    assert cli("train", *task, "--steps", 320, "--out", "whole").exit_code == 0

    def stop(method, _):
        if method.done > 250:
            signal.raise_signal(signal.SIGINT)

    settings = {"env": task[1], "env_arg": {"max_cycles": 4, "N": 2}, "steps": 320}
    with pytest.raises(KeyboardInterrupt):
        tinyiborm.train(out="broken", watch=stop, **settings)
    assert not json.loads(cli("eval", "broken", "--json", "--episodes", 2).stdout)["finished"]
    assert cli("train", *task, "--resume", "--out", "broken").exit_code == 0
    assert_same_run(tmp_path / "whole", tmp_path / "broken")
    for command, out in (("plot", "a.png"), ("export", "a.npz"), ("render", "a.gif")):
        assert cli(command, "whole", "--out", out).exit_code == 0
    assert Image.open("a.gif").size == (700, 700)


@pytest.mark.parametrize("pay", [6, np.float32(6), np.array(6.0), [1, 2, 3]])
def test_one_reward_for_the_team_is_counted_once(pay):
    team = {name: spaces.Tuple([spaces.Discrete(1)] * 3) for name in vars(Once) if "space" in name}
    assert played(Once(**team, seen=(0, 0, 0), pay=lambda _: pay), agents=3)[0].rewards.sum() == 6


@pytest.mark.parametrize(
    "algo, settings", [("vdn", {}), ("qmix", {}), ("a2c", {"team_reward": True})]
)
def test_rivals_rewards_are_never_summed(algo, settings):
    with pytest.raises(UserError, match="compete.*interests"):
        build(algo, Script("ab", pay=duel), **settings)
    build(algo, Script("ab", pay=duel), interests="shared", **settings)
    with pytest.raises(UserError, match="compete"):
        build(algo, Script("ab"), interests="opposed", **settings)
