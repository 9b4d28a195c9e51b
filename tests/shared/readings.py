"""A task that shows a given table of observations."""

import numpy as np

from tinyiborm.envs.normalisation import Normalised
from tinyiborm.envs.protocol import FullTask, Observation, Step


class Table(FullTask):
    """Shows given (E, L, features) rows, of which some learners may be absent."""

    actions = 2

    def __init__(self, rows, acting=None):
        self.rows, self.acting = rows, acting

    def reset(self, rng, episodes):
        self.own = np.resize(np.float64(self.rows), (episodes, *np.shape(self.rows)[1:]))

    def observe(self):
        return Observation(self.own, np.zeros((*self.own.shape[:2], 0, 0), np.float32))

    def step(self, actions):
        over = np.ones(len(actions), bool)
        acting = self.acting and np.resize(self.acting, actions.shape)
        return Step(np.zeros(actions.shape), None, over, ~over, acting=acting)

    def keep(self, running):
        pass


def shown(rows, later=None, acting=None):
    task = Normalised(Table(rows, acting))
    task.measure()
    task.start_learning()
    task.inner.rows = later or rows
    task.reset(None, len(task.inner.rows))
    return task.observe().own
