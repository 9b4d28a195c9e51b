"""A task's units make no difference to what is learned."""

import numpy as np
import pytest
from conftest import build

from tinyiborm.envs.protocol import Observation, Rollout, Step
from tinyiborm.envs.rescaling import Rescaled

UNITS = [{"pay": 0.001}, {"pay": 100_000}, {"size": 0.001}, {"size": 1000}, {"offset": 1000}]


class Dial:
    """Two learners are paid for naming a cue of 0, 1 or 2, but only after `unpaid` steps."""

    def __init__(self, pay=1.0, size=1.0, offset=0.0, unpaid=0, continuous=False):
        self.pay, self.size, self.offset, self.unpaid = pay, size, offset, unpaid
        self.continuous, self.actions = continuous, 1 if continuous else 3

    def reset(self, rng, episodes):
        self.cues = rng.integers(3, size=(episodes, 2))

    def observe(self):
        own = self.offset + self.size * self.cues[..., None]
        return own, own[:, ::-1, None]

    def step(self, actions):
        named = np.round(1.49 * actions[..., 0] + 1) if self.continuous else actions
        self.unpaid -= len(actions)
        over, labels = np.ones(len(actions), bool), named[:, ::-1, None] * (not self.continuous)
        return self.pay * (named == self.cues) * (self.unpaid < 0), labels, over, ~over

    def keep(self, running):
        self.cues = self.cues[running]


@pytest.mark.parametrize("unpaid", [0, 1100], ids=["dense", "no reward in random play"])
@pytest.mark.parametrize("algo", ["dqn", "iborm", "vdn", "qmix", "a2c", "ppo", "ddpg"])
def test_every_learner_does_as_well_in_any_units(algo, unpaid):
    settings = {"ddpg": {"steps": 700, "warmup": 400}, "ppo": {"steps": 4000}}.get(algo, {})
    for units in UNITS if not unpaid else UNITS[:2]:
        task = Dial(**units, unpaid=unpaid, continuous=algo == "ddpg")
        method = build(algo, task, **{"steps": 1200, "learning_rate": 0.01} | settings)
        assert bool(method.task.largest_reward) != bool(unpaid)
        list(method.train())
        method.task.reset(np.random.default_rng(0), 100)
        share = Rollout(method.task, 100).finish(method.policy).returns.mean() / task.pay
        assert share > 0.9, units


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
