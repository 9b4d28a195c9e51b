from copy import deepcopy

import numpy as np
import pytest
from conftest import SMALL, build, make_task, needs_extras

import tinyiborm
from tests.shared.memory import FORAGING, QUICK, Recall, returns_in_own_loop
from tinyiborm import Step, UserError
from tinyiborm.envs.protocol import Rollout
from tinyiborm.envs.wrappers import History, Wrapper
from tinyiborm.methods import METHODS
from tinyiborm.methods.dqn import Dqn


def test_a_history_holds_each_observation_with_the_action_before_it(rng):
    task, bare = History(make_task(FORAGING), 3), make_task(FORAGING)
    for each in (task, bare):
        each.reset(np.random.default_rng(1), 4)
    frames = [np.dstack([bare.observe().own, np.zeros((4, 2, 6))])]
    frames += 2 * [0 * frames[0]]
    for _ in range(4):
        np.testing.assert_array_equal(task.observe().own, np.dstack(frames[:3]))
        actions = rng.integers(5, size=(4, 2))
        task.step(actions)
        bare.step(actions)
        frames.insert(0, np.dstack([bare.observe().own, np.eye(6)[actions]]))
    task.keep(np.array([True, False, False, True]))
    np.testing.assert_array_equal(task.observe().own, np.dstack(frames[:3])[[0, 3]])


@pytest.mark.parametrize("history, best", [(0, 0.5), (2, 1)])
def test_only_a_history_remembers_a_cue_in_eval_and_in_policy(history, best, tmp_path):
    run = tinyiborm.train("dqn", tmp_path, task=Recall(), history=history, epsilon=1.0, **QUICK)
    scores = tinyiborm.evaluate(run, 400, task=Recall())
    in_loop = returns_in_own_loop(tinyiborm.policy(run, Recall()), Recall())
    assert [scores["mean_return"], in_loop] == pytest.approx([best, best], abs=0.1)


class Mirrored(Wrapper):
    """Shows the first cue all episode, which it reads inside `reset`, and swaps the actions."""

    def reset(self, rng, episodes):
        self.inner.reset(rng, episodes)
        self.first = self.inner.observe()

    def observe(self):
        return self.first

    def step(self, actions):
        return self.inner.step(1 - actions)


class Wrapping(Dqn):
    def __init__(self, config, task):
        super().__init__(config, Mirrored(task))


def test_a_methods_own_wrapper_applies_in_eval_and_in_policy(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "wrapping", Wrapping)
    run = tinyiborm.train("wrapping", tmp_path, task=Recall(), gamma=0.0, **QUICK)
    assert tinyiborm.evaluate(run, task=Recall())["mean_return"] == 1
    assert returns_in_own_loop(tinyiborm.policy(run, Recall()), Recall()) == 1


def test_a_history_plays_navigation_in_pettingzoo_as_in_eval(tmp_path):
    pytest.importorskip("pettingzoo")
    run = tinyiborm.train("smadqn", tmp_path, history=3, **SMALL)
    act, method, env = (
        tinyiborm.policy(run),
        tinyiborm.load(run),
        tinyiborm.pettingzoo.parallel_env(),
    )
    for seed in range(5):
        method.task.reset(np.random.default_rng(seed), 1)
        observations, _ = env.reset(seed=seed)
        act.reset()
        for actions, _ in Rollout(method.task, 1).play(method.policy):
            chosen = act(observations)
            assert list(chosen.values()) == actions[0].tolist()
            observations = env.step(chosen)[0]


@needs_extras
def test_history_holds_the_moves_that_an_agent_played_and_what_it_saw_then(rng):
    from tests.shared.turns import Tally

    task = build("dqn", Tally("abbab"), history=3).task
    task.inner = task.inner.inner  # Without normalisation, the numbers can be read.
    task.reset(rng, 1)
    for actions in ([2, 0], [0, 1], [0, 2], [1, 0]):
        task.step(np.array([actions]))
    frames = task.observe().own[0, 1].reshape(3, -1)  # time, total, seat, and the action before
    assert frames.tolist() == [[5, 6, 0, 1, 0, 0, 1], [3, 3, 0, 1, 0, 1, 0], [2, 2, 0, 1, 0, 0, 0]]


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


@needs_extras
def test_a_users_task_says_who_moved_in_its_last_step(tmp_path, rng):
    from tests.shared.turns import spied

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


@needs_extras
def test_a_wrapper_that_cannot_restart_its_own_state_is_never_restarted():
    import toys

    from tests.shared.restarts import Fuse

    class Counting(Wrapper):
        def reset(self, rng, episodes):
            self.inner.reset(rng, episodes)

    task = build("dqn", Fuse()).task
    assert Wrapper(task).can_restart and not Wrapper(Counting(task)).can_restart
    assert not build("dqn", toys.Cue()).task.can_restart
