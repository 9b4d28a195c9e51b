"""A task whose parallel episodes end at different times."""

import gymnasium as gym
import numpy as np
from conftest import build

from tinyiborm.envs.protocol import Rollout


class Fuse(gym.Env):
    """It shows the steps that are left, and pays as many. Half of all episodes are truncated."""

    observation_space, action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.left, self.is_cut = self.np_random.integers(1, 10), self.np_random.random() < 0.5
        return np.float32([self.left]), {}

    def step(self, action):
        self.left -= 1
        over = self.left == 0
        return (
            np.float32([self.left]),
            self.left + 1,
            over and not self.is_cut,
            over and self.is_cut,
            {},
        )


def waits(seen):
    return np.zeros(seen.own.shape[:2], int)


def raw_rollout(task, episodes, **settings):
    method = build("dqn", task, **settings)
    method.task.statistics.clear()  # Observations are then shown as they are.
    method.task.reset(method.rng, episodes)
    return method, Rollout(method.task, episodes)


class Plant(Fuse):
    """One episode outlasts the run. The user presses Ctrl-C after `patience` steps of it."""

    patience = 700

    def __init__(self, continuous=False):
        self.action_space = gym.spaces.Box(-1, 1) if continuous else self.action_space

    def reset(self, seed=None, options=None):
        self.time = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.time += 1
        if self.time == Plant.patience:
            raise KeyboardInterrupt
        return np.float32([self.time % 9]), float(self.time % 2), False, False, {}
