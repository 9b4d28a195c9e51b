"""Gymnasium's and PettingZoo's environments, by name and as objects."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, assert_same_run, build, cli, refused
from PIL import Image

import tinyiborm
from tinyiborm.envs.protocol import Rollout, stack

pytest.importorskip("pettingzoo")
from gymnasium import spaces  # noqa: E402
from toys import Dial, Echo, Relay  # noqa: E402


@pytest.mark.parametrize("algo", ["iborm", "a2c"])
def test_an_untidy_environment_is_learned_and_closed(algo, tmp_path):
    steps = 2500 if algo == "iborm" else 30_000  # One that samples takes longer to grow sure.
    result = cli("train", "--algo", algo, "--env", "toys:Echo", "--steps", steps, "--out", tmp_path)
    assert f"--steps {steps}" in result.stderr
    ours, random = result.stdout.splitlines()[2:4]
    assert ours.split()[0] == "100.0%" and random.endswith("random")
    assert not Echo.open


@pytest.mark.parametrize("mask_in", ["info", "observation"])
@pytest.mark.parametrize("algo", ["iborm", "smadqn", "a2c"])
def test_unlike_agents_with_masks_who_leave_early(algo, mask_in, tmp_path):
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


def test_who_has_left_adds_no_rows_and_only_a_termination_stops_the_bootstrap(rng):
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


@pytest.mark.parametrize(
    "box, taken",
    [((-0.3, 0.1), [-0.3, -0.2, -0.1, 0, 0.1]), ((0, 2, "int64"), [0, 0, 1, 2, 2])],
)
def test_actions_land_in_their_box_and_reach_both_ends(box, taken, rng):
    task = build("ddpg", Dial(*box)).task.unwrapped
    task.reset(rng, 1)
    for action in np.linspace(-1, 1, 5, dtype="f"):
        task.step(action.reshape(1, 1, 1))
    assert task.inner.pool[0].env.taken[-5:] == pytest.approx(taken, abs=1e-6)


@pytest.mark.parametrize(
    "algo, change, cause",
    [
        ("ddpg", {"action_space": spaces.Box(-3e38, 3e38, (1,))}, "bounds within"),
        ("dqn", {"action_space": spaces.MultiDiscrete([40, 40])}, r"1,024 combinations.*40 40"),
        ("ddpg", {"observation_space": spaces.Sequence(spaces.Discrete(2))}, "fixed size"),
        ("ddpg", {"observation_space": spaces.Box(0, 1, (2,))}, r"shape \(\); expected .*\(2,\)"),
    ],
)
def test_an_unsupported_space_is_called_what_it_is(algo, change, cause):
    env = Dial()
    vars(env).update(change)
    with pytest.raises(tinyiborm.UserError, match=cause):
        build(algo, env)


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--env CartPol-v1", "CartPole"),
        ("--env sisl/pursut-v6", "sisl/pursuit-v"),
        ("--env a:b:c", "no module a"),
        ("--env toys:a:b", "--env must be"),
        ("--env toys:", "--env must be"),
        ("--env=", "--env must be"),
        ("--env @@", "@@"),
        ("--env no.such_v1", "no module no.such_v1"),
        ("--env json", "no parallel_env"),
        ("--env toys:Missing", "no class Missing"),
        ("--env toys:Cue --env-arg size=3", "size"),
        ("--env toys:Cue --env-arg size", "NAME=VALUE"),
        ("--env toys:Cue --agents 3", "toys:Cue doesn't use --agents"),
        ("--env CartPole-v1 --agents 1", "doesn't use --agents"),
        ("--env-arg N=3", "navigation doesn't use --env-arg"),
        ("--env toys:Cue --algo iborm-set", "navigation only"),
        ("--strangers --algo iborm-set", "--strangers"),
        ("--algo toys:Cue", "subclass of Method"),
        ("--algo nowhere:Mine", "no module nowhere"),
    ],
)
def test_a_wrong_name_is_explained(words, cause, tmp_path):
    assert cause in refused("train", "--out", tmp_path / "run", *words.split())
    assert not (tmp_path / "run").exists()


def test_an_environment_registered_in_the_calling_script_reaches_workers(tmp_path):
    script = f"""
import sys; sys.path[:0] = [{str(ROOT)!r}, {str(ROOT / "tests")!r}]
import gymnasium, tinyiborm, toys
if __name__ == "__main__":
    gymnasium.register("Mine-v0", lambda: toys.Echo())
    print(tinyiborm.load(tinyiborm.train("a3c", "run", env="Mine-v0", steps=40, workers=1)).done)
"""
    (tmp_path / "script.py").write_text(script)
    assert int(subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path)) >= 40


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


def test_policy_plays_tuple_spaces_as_evaluation_does(tmp_path):
    pytest.importorskip("lbforaging")
    import gymnasium

    name = "lbforaging:Foraging-5x5-2p-1f-v3"
    run = tinyiborm.train(out=tmp_path, env=name, steps=400)
    method, act, env = (
        tinyiborm.load(run),
        tinyiborm.policy(run),
        gymnasium.make(name, disable_env_checker=True),
    )
    method.task.unwrapped.inner.close()  # lbforaging's starts depend a little on the episode before
    method.task.reset(np.random.default_rng(3), 1)
    seen, _ = env.reset(seed=int(np.random.default_rng(3).integers(2**31)))
    act.reset()
    for actions, _ in Rollout(method.task, 1).play(method.policy):
        assert (chosen := act(seen)) == tuple(actions[0])
        seen = env.step(chosen)[0]
    assert "doesn't draw itself" in refused("render", run, "--out", tmp_path / "a.gif")


@pytest.mark.parametrize("algo, env", [("a2c", "CartPole-v1"), ("ddpg", "Pendulum-v1")])
def test_policy_gives_a_single_agent_its_own_kind_of_action(algo, env, tmp_path):
    import gymnasium

    act = tinyiborm.policy(tinyiborm.train(algo, tmp_path, env=env, steps=10))
    env = gymnasium.make(env)
    assert act(env.reset(seed=0)[0]) in env.action_space
