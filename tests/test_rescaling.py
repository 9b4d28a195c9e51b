"""A task's units make no difference to what is learned."""

import numpy as np
import pytest
from conftest import build

from tinyiborm.envs.protocol import Observation, Rollout, Step
from tinyiborm.envs.rescaling import Rescaled

UNITS = [{"pay": 0.001}, {"pay": 100_000}, {"size": 0.001}, {"size": 1000}, {"offset": 1000}]


class Dial:
    """Two learners are paid for naming a cue of 0, 1 or 2."""

    def __init__(self, pay=1.0, size=1.0, offset=0.0, paying=True, continuous=False):
        self.pay, self.size, self.offset = pay, size, offset
        self.paying = paying
        self.continuous, self.actions = continuous, 1 if continuous else 3

    def reset(self, rng, episodes):
        self.cues = rng.integers(3, size=(episodes, 2))

    def observe(self):
        own = self.offset + self.size * self.cues[..., None]
        return own, own[:, ::-1, None]

    def step(self, actions):
        if self.continuous:
            right, labels = 1 - (2 * actions[..., 0] + 1 - self.cues) ** 2, 0 * self.cues
        else:
            right, labels = actions == self.cues, actions[:, ::-1]
        over = np.ones(len(actions), bool)
        return self.pay * right * self.paying, labels[..., None], over, ~over

    def keep(self, running):
        self.cues = self.cues[running]


def what_is_learned(algo, **units):
    """How a short run changes the weights."""
    length = {"ddpg": {"steps": 60, "warmup": 40}, "ppo": {"steps": 600}}.get(algo, {"steps": 320})
    task = Dial(**units, continuous=algo == "ddpg")
    method = build(algo, task, hidden1=8, hidden2=8, **length)
    assert bool(method.task.largest_reward) == task.paying
    task.paying = True
    before = np.concatenate(list(method.params.values()))
    list(method.train())
    assert method.task.largest_reward
    return np.concatenate(list(method.params.values())) - before


@pytest.mark.parametrize("algo", ["dqn", "iborm", "vdn", "qmix", "a2c", "ppo", "ddpg"])
@pytest.mark.parametrize("sparse", [{}, {"paying": False}], ids=["", "no reward in random play"])
def test_every_learner_learns_the_same_in_any_units(algo, sparse):
    plain = what_is_learned(algo, **sparse)
    for units in UNITS[:2] if sparse else UNITS:
        difference = what_is_learned(algo, **sparse, **units) - plain
        assert np.linalg.norm(difference) < 0.02 * np.linalg.norm(plain), units


def test_odd_units_are_learned_by_default_and_scored_as_they_are(rng):
    method = build("dqn", Dial(pay=100_000, size=0.01, offset=1000), steps=1500)
    list(method.train())
    method.task.reset(rng, 100)
    assert (Rollout(method.task, 100).finish(method.policy).returns == 100_000).all()


class Table:
    """Shows given (E, L, features) rows, of which some learners may be absent."""

    actions = 2

    def __init__(self, rows, acting=None):
        self.rows, self.acting = rows, acting

    def reset(self, rng, episodes):
        self.own = np.resize(np.float32(self.rows), (episodes, *np.shape(self.rows)[1:]))

    def observe(self):
        return Observation(self.own, np.zeros((*self.own.shape[:2], 0, 0), np.float32))

    def step(self, actions):
        over = np.ones(len(actions), bool)
        acting = self.acting and np.resize(self.acting, actions.shape)
        return Step(np.zeros(actions.shape), None, over, ~over, acting=acting)

    def keep(self, running):
        pass


def shown(rows, later=None, acting=None):
    task = Rescaled(Table(rows, acting))
    task.measure()
    task.inner.rows = later or rows
    task.reset(None, len(task.inner.rows))
    return task.observe().own


def test_padding_and_absent_learners_do_not_count():
    assert shown([[[999], [0]], [[1001], [0]]])[:, 0, 0].tolist() == [-1, 1]
    rows, acting = [[[999]], [[1001]], [[0]], [[0]]], [[True], [True], [False], [False]]
    assert shown(rows, acting=acting)[:2, 0, 0].tolist() == [-1, 1]


@pytest.mark.parametrize("size, flag", [(1000, 1), (0.001, 1), (1000, 1000), (0.001, 0.001)])
def test_a_flag_that_random_play_never_raised_shows_and_does_not_swamp_the_rest(size, flag):
    lowered, raised = shown([[[-size, 0]], [[size, 0]]], later=[[[0, 0]], [[0, flag]]])[:, 0, 1]
    assert lowered == 0 and 0.99 < raised < 12


def test_far_values_keep_their_order_and_sign():
    far = shown([[[-1]], [[1]]], later=[[[-1e6]], [[4]], [[100]], [[110]]])[:, 0, 0]
    np.testing.assert_allclose(
        far, [-5 - np.log(1e6 - 4), 4, 5 + np.log(96), 5 + np.log(106)], 1e-6
    )


def test_rewards_are_divided_by_the_largest_so_far_and_older_runs_keep_their_scaling():
    task = Rescaled(Table([[[300]]]))
    task.measure()
    assert [task.rescale_rewards(np.array([r]))[0] for r in (0, 2, -8, 4)] == [0, 1, -1, 0.5]
    again = Rescaled(task.inner)
    again.restore(task.state())
    assert again.rescale_rewards(np.array([2])) == 0.25
    again.restore({"task/own": np.float32([[100], [2]])})
    again.reset(None, 1)
    assert again.rescale_rewards(np.array([7])) == 7 and again.observe().own == 100
