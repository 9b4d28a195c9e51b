"""Where agents take turns, a run remembers its own moves, and plays alike in every loop."""

import json
from copy import deepcopy

import numpy as np
import pytest
from conftest import build

import tinyiborm
from tinyiborm import Step, UserError
from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.protocol import Rollout, stack

pytest.importorskip("pettingzoo")
from gymnasium import spaces  # noqa: E402
from pettingzoo import AECEnv  # noqa: E402
from pettingzoo.utils import conversions  # noqa: E402
from test_outside_scores import Script  # noqa: E402


class Tally(AECEnv):
    """Two players add to a total, in the given order. Both see the time and the total."""

    metadata, render_mode, possible_agents = {}, None, ["a", "b"]

    def __init__(self, order="abaabbab", masks=False):
        self.order, self.masks = order, masks

    def observation_space(self, agent):
        return spaces.Box(0, np.inf, (2,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe(self, agent):
        return np.float32([self.time + 1, self.total])

    def pass_the_turn(self):
        self.agent_selection = self.order[self.time % len(self.order)]
        masks = {a: {"action_mask": np.full(3, a == self.agent_selection)} for a in "ab"}
        self.infos = masks if self.masks else {"a": {}, "b": {}}

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.total = ["a", "b"], 0, 0
        for name in ("rewards", "_cumulative_rewards", "terminations", "truncations"):
            setattr(self, name, dict.fromkeys("ab", False))
        self.pass_the_turn()

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.time, self.total = self.time + 1, self.total + action
        self.terminations = dict.fromkeys("ab", self.time == len(self.order))
        self.pass_the_turn()


def spied(method, shown):
    """Makes the method record what it is shown, and count through its actions as time passes."""

    def policy(task):
        shown.append(task.observe())
        return np.full(shown[-1].own.shape[:2], len(shown) % 3)

    method.policy = policy
    return policy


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


def test_history_holds_the_moves_that_an_agent_played_and_what_it_saw_then(rng):
    task = build("dqn", Tally("abbab"), history=3).task
    task.inner = task.inner.inner  # Without normalisation, the numbers can be read.
    task.reset(rng, 1)
    for actions in ([2, 0], [0, 1], [0, 2], [1, 0]):
        task.step(np.array([actions]))
    frames = task.observe().own[0, 1].reshape(3, -1)  # time, total, seat, and the action before
    assert frames.tolist() == [[5, 6, 0, 1, 0, 0, 1], [3, 3, 0, 1, 0, 1, 0], [2, 2, 0, 1, 0, 0, 0]]


def test_the_usual_loop_shows_a_run_what_training_did(run):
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


def test_a_partner_is_shown_what_its_training_did(run, rng):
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


class Alternating:
    """A `Task` whose two agents move in turn. Its first episode is the shortest."""

    actions = 3

    def reset(self, rng, episodes):
        self.time, self.ends = 0, 3 + np.arange(episodes)

    def observe(self):
        return np.full((len(self.ends), 2, 1), self.time), None

    def step(self, actions):
        self.time += 1
        over, acting = self.ends == self.time, (self.ends[:, None] + self.time) % 2 == [0, 1]
        return Step(0 * actions, None, over, over & False, acting=acting)

    def keep(self, running):
        self.ends = self.ends[running]


def test_a_task_of_the_users_own_says_who_moved_by_its_last_step(tmp_path, rng):
    run = tinyiborm.train("dqn", tmp_path, task=(task := Alternating()), history=3, steps=16)
    method, act = tinyiborm.load(run, deepcopy(task)), tinyiborm.policy(run, deepcopy(task))
    expected, shown, step = [], [], None
    spied(act.follower.player, shown)
    method.task.reset(rng, 3), task.reset(rng, 3)
    for _ in Rollout(method.task, 3).play(spied(method, expected)):
        step = task.step(act(task.observe(), step))
        task.keep(~step.terminated), act.keep(~step.terminated)
        np.testing.assert_array_equal(shown[-1].own, expected[-1].own)
    task.reset(rng, 1), act.reset(), act(task.observe())
    with pytest.raises(UserError, match="last step"):
        act(task.observe())


def test_max_cycles_counts_rounds(rng):
    class Long(Tally):
        max_cycles = 600

    task = HandedKind(Long("ab" * 600)).make()
    task.reset(rng, 1)
    assert Rollout(task, 1).finish(lambda _: np.zeros((1, 2), int)).steps == 1200
    assert not task.cut_off


def test_episodes_that_restart_give_the_transitions_of_the_first(rng):
    class Leaving(Tally):
        """`b` leaves after its second move, and a time limit ends the play of `a`."""

        def step(self, action):
            if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
                return self._was_dead_step(action)
            self.time += 1
            self.agent_selection = self.order[self.time % len(self.order)]
            self.rewards = dict.fromkeys(self.agents, 1.0)
            self.terminations = {agent: agent == "b" and self.time == 4 for agent in self.agents}
            self.truncations = dict.fromkeys(self.agents, self.time == 6)
            self._deads_step_first()

    task = build("smadqn", Leaving("ababaa"), history=2).task
    task.reset(rng, 1)
    (rollout := Rollout(task, 1)).keep_restarting(12, rng)
    rows = stack(list(rollout.transitions(lambda _: np.array([[1, 2]]), True, gamma=0.5)))
    for name in rows.keys() - {"trajectory"}:
        np.testing.assert_array_equal(rows[name][:6], rows[name][6:], name)
    assert rows["continues"][rows["agent"] == 1].tolist() == [0.5, 0.25] * 2
    np.testing.assert_array_equal(rows["next_own"][-1], rows["next_own"][-2])
