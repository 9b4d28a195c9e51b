"""Cooperative games whose values are known."""

from itertools import product

import numpy as np
import pytest

from tinyiborm.envs.protocol import Observation, Rollout, Step

BOTH = pytest.mark.parametrize("algo", ["vdn", "qmix"])
PAIRS = np.array(list(product(range(2), repeat=2)))
AT_RANDOM = {"epsilon": 1.0, "steps": 8000, "update_every": 16, "side_by_side": 64, "anneal": 1.0}
AT_RANDOM |= {"learning_rate": 0.01, "target_rate": 0.1, "hidden1": 16, "hidden2": 16, "gamma": 0.9}
AT_RANDOM |= {"reward_scale": 6.0, "repeat_actions": False}


class Stages:
    """Two agents play `payoffs[stage]`, and the first one's action picks the next stage, if any."""

    actions = 2

    def __init__(self, *payoffs):
        self.payoffs = np.array(payoffs, float)

    def reset(self, rng, episodes):
        self.stage = np.zeros(episodes, int)

    def keep(self, running):
        self.stage = self.stage[running]

    def sight(self, stage):
        """Each agent sees the stage, and its own number."""
        return np.c_[np.eye(3)[[stage, stage]], np.eye(2)].astype(np.float32)

    def observe(self):
        return Observation(np.array([self.sight(stage) for stage in self.stage]), None)

    def step(self, actions):
        reward = self.payoffs[self.stage, actions[:, 0], actions[:, 1]][:, None] * [0.25, 0.75]
        over = (self.stage > 0) | (len(self.payoffs) == 1)
        self.stage = 1 + actions[:, 0]
        return Step(reward, None, over, over & False)


def values(method, stage=0, present=(True, True)):
    """In the task's own units."""
    method.task.is_learning = False  # These observations must not move the statistics.
    method.task.reset(None, 4)
    method.task.unwrapped.inner.stage[:] = stage
    learned = method.team_value(method.params, method.task.observe().own, PAIRS, np.array(present))
    unit = method.task.reward_unit * method.task.largest_return
    return learned.reshape(2, 2) * unit / method.config.reward_scale


def greedy_return(method):
    method.task.reset(None, 1)
    return Rollout(method.task, 1).finish(method.policy).returns.sum()
