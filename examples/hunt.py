"""Lesson 12's task and method. Copy this file to a folder of your own, and change it."""

from dataclasses import dataclass

import numpy as np

from tinyiborm import Observation, Step
from tinyiborm.methods.base import setting
from tinyiborm.methods.iborm import Iborm, IbormConfig

HARE = 2  # Actions 0 and 1 go for the stag, in the left wood or in the right.


class StagHunt:
    """Two hunters, and one step. A hare is safe. The stag is worth more, but takes both."""

    actions = 3

    def __init__(self, injury: float = 2.0) -> None:
        self.injury = injury  # the cost of going for the stag in vain

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.stag = rng.integers(2, size=(episodes, 1))  # its wood
        self.last_actions = np.full((episodes, 2), -1)  # none yet

    def observe(self) -> Observation:
        own = np.eye(2)[self.stag.repeat(2, axis=1)]  # (E, 2 hunters, 2): both see its tracks
        behaviour = self.last_actions[:, ::-1, None, None] == np.arange(3)  # (E, 2, 1 teammate, 3)
        return Observation(own, behaviour)

    def step(self, actions: np.ndarray) -> Step:
        self.last_actions = actions  # (E, 2)
        caught = (actions == self.stag).all(axis=1)
        rewards = np.where(actions == HARE, 1, np.where(caught[:, None], 3, -self.injury))
        over = np.ones(len(actions), bool)
        return Step(rewards, actions[:, ::-1, None], over, truncated=~over, success=caught)

    def keep(self, running: np.ndarray) -> None:
        self.stag, self.last_actions = self.stag[running], self.last_actions[running]


@dataclass
class OptimistConfig(IbormConfig):
    bad_news: float = setting(0.1, "The share of a disappointment that is learned.", 0, 1)


class Optimist(Iborm):
    """IBORM that learns less from bad news, which may be a teammate's slip."""

    config_type = OptimistConfig

    def td_target(self, batch: dict, z: np.ndarray) -> np.ndarray:
        y, expected = super().td_target(batch, z), self.prediction(self.params, batch, z)
        return np.where(y < expected, expected + self.config.bad_news * (y - expected), y)
