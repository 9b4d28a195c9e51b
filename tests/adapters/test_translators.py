import json

import numpy as np
import pytest
from conftest import build, refused

import tinyiborm
from tinyiborm import UserError
from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.protocol import Rollout

pytest.importorskip("pettingzoo")

from pettingzoo.utils import conversions

from tests.shared.scripted import BLANK, Script
from tests.shared.turns import Tally, spied


def shown_in_training(run, env):
    method, shown = tinyiborm.load(run, env), []
    method.task.reset(np.random.default_rng(0), 1)
    Rollout(method.task, 1).finish(spied(method, shown))
    return shown


def assert_movers_saw_the_same(ours, theirs, order):
    for one, other, mover in zip(ours, theirs, order, strict=True):
        for part, same in zip(one, other, strict=True):
            np.testing.assert_allclose(part[0, "ab".index(mover)], same[0, "ab".index(mover)])


@pytest.fixture(scope="module", params=["dqn", "smadqn", "ppo"])
def run(request, tmp_path_factory):
    settings = {"reads": "belief"} if request.param == "ppo" else {}
    settings |= {"history": 0 if request.param == "smadqn" else 3, "steps": 16}
    return tinyiborm.train(
        request.param, tmp_path_factory.mktemp("turns"), task=Tally(), **settings
    )


def test_the_usual_aec_loop_gives_a_run_the_observations_of_training(run):
    env, shown = Tally(), []
    act = tinyiborm.policy(run, env)
    spied(act.follower.player, shown)
    env.reset()
    for agent in env.agent_iter():
        seen, _, ended, _, info = env.last()
        env.step(None if ended else act({agent: seen}, {agent: info})[agent])
    assert_movers_saw_the_same(shown, shown_in_training(run, Tally()), env.order)


def test_a_run_may_be_asked_for_one_players_moves_only(run):
    env, shown, expected = Tally(), [], shown_in_training(run, Tally())
    act = tinyiborm.policy(run, env)
    env.reset()
    for agent in env.order:
        move = (env.time + 1) % 3  # as `spied` would choose
        if agent == "b":
            act.follower.player.policy = lambda task, move=move: (
                shown.append(task.observe()) or np.full((1, 2), move)
            )
            act({agent: env.observe(agent)})
        env.step(move)
    expected = [seen for seen, agent in zip(expected, env.order, strict=True) if agent == "b"]
    assert_movers_saw_the_same(shown, expected, "bbbb")


def test_a_partner_gets_the_observations_of_its_own_training(run, rng):
    method, shown = build("dqn", Tally(), partners=str(run)), []
    spied(method.task.seating.partners[0].follower.player, shown)
    method.task.reset(rng, 1)
    Rollout(method.task, 1).finish(lambda _: np.full((1, 2), (len(shown) + 1) % 3))
    assert_movers_saw_the_same(shown, shown_in_training(run, Tally()), Tally().order)


def test_a_loop_that_shows_all_players_has_to_say_whose_turn_it_is(run):
    env, shown = conversions.turn_based_aec_to_parallel(Tally()), []
    act = tinyiborm.policy(run, Tally())
    spied(act.follower.player, shown)
    seen, infos = env.reset()
    with pytest.raises(UserError, match="whose turn"):
        act(seen, infos, env.agents)
    seen, *_, infos = env.step(act(seen, infos, ["a"]))
    while env.agents:  # From now on, the converter names the active agent.
        seen, *_, infos = env.step(act(seen, infos, env.agents))
    assert_movers_saw_the_same(shown, shown_in_training(run, Tally()), Tally().order)


def test_masks_can_say_whose_turn_it_is(tmp_path):
    env, shown = Tally(masks=True), []
    run = tinyiborm.train("dqn", tmp_path, task=env, history=2, steps=16)
    expected, act = shown_in_training(run, env), tinyiborm.policy(run, env)
    spied(act.follower.player, shown)
    env.reset()
    for agent in env.order:
        env.step(act({each: env.observe(each) for each in "ab"}, env.infos, env.agents)[agent])
    assert_movers_saw_the_same(shown, expected, env.order)


def test_agents_that_move_at_once_may_be_asked_one_by_one(tmp_path):
    env = Script("ab", "ab", "ab")
    run = tinyiborm.train("smadqn", tmp_path, task=env, history=2, steps=16)
    together, apart = tinyiborm.policy(run, env), tinyiborm.policy(run, env)
    expected, shown = [], []
    for act, seen in ((together, expected), (apart, shown)):
        act.follower.player.policy = lambda task, seen=seen: (
            seen.append(task.observe()) or np.array([[0, 1]])
        )
        act.follower.player.task.inner.statistics = {}  # They would hide what never varied.
    for time in range(3):
        together(seen := {"a": [time**2], "b": [-time]})
        apart({"a": seen["a"]}), apart({"b": seen["b"]})
    assert_movers_saw_the_same(shown, [each for each in expected for _ in "ab"], "ababab")


def test_a_run_of_format_4_still_remembers_every_turn(tmp_path):
    run = tinyiborm.train("dqn", tmp_path, task=Tally(), history=3, steps=16)
    record = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps(record | {"format": 4}))
    shown = shown_in_training(run, Tally())
    times = [seen.own[0, 0, 0] for seen in shown]
    assert shown[2].own[0, 0].reshape(3, -1)[:, 0].tolist() == times[2::-1]
    with pytest.raises(UserError, match="every agent's observation"):
        tinyiborm.policy(run, Tally())({"a": [1, 0]})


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
def test_policy_returns_an_action_in_a_single_agents_own_space(algo, env, tmp_path):
    import gymnasium

    act = tinyiborm.policy(tinyiborm.train(algo, tmp_path, env=env, steps=10))
    env = gymnasium.make(env)
    assert act(env.reset(seed=0)[0]) in env.action_space


def test_policy_sees_the_same_observations_as_training(rng):
    class Counter(Script):
        def step(self, actions):
            seen, *rest = super().step(actions)
            return dict.fromkeys(seen, BLANK + self.time**2), *rest

    kind, method = HandedKind(env := Counter("ab", "ab", "ab")), build("iborm", env)
    task, translator = method.task.unwrapped, kind.translator(method)
    task.reset(rng, 1)
    seen, _ = env.reset()
    for time in range(3):
        for ours, theirs in zip(task.observe(), translator.read(seen, None, not time), strict=True):
            np.testing.assert_array_equal(ours, theirs)
        task.step(actions := np.zeros((1, 2), int))
        seen = env.step(translator.write(actions))[0]
