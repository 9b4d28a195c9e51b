"""A small task and small partners for it."""

import numpy as np

from tinyiborm import Observation, Step

FORAGING = "foraging-5x5-2p-1f"


class Tug:
    """Three agents, for one step. Each is paid its own action, less 10 times the next one's."""

    actions = 3

    def reset(self, rng, episodes):
        self.episodes = episodes

    def observe(self):
        return Observation(np.tile(np.eye(3), (self.episodes, 1, 1)), None)

    def step(self, actions):
        over = np.ones(len(actions), bool)
        return Step(actions - 10 * np.roll(actions, -1, 1), None, over, ~over)

    def keep(self, running):
        self.episodes = running.sum()


def zeros(seen):
    return np.zeros(seen.own.shape[:2], int)


def ones(seen):
    return zeros(seen) + 1


def always(action, tag=None):
    return lambda seen, tag=tag: np.full(seen.own.shape[:2], action)
