"""Small control tasks whose best policies are known."""

import numpy as np

from tinyiborm.envs.protocol import FullTask, Observation, Step


class Toy(FullTask):
    """One learner, who sees `self.x`."""

    def observe(self):
        return Observation(
            self.x[:, None].astype(np.float32), np.zeros((len(self.x), 1, 0, 0), "f")
        )

    def keep(self, running):
        self.x = self.x[running]

    def ending(self, rewards, terminated=False, truncated=False):
        count = len(self.x)
        return Step(
            rewards[:, None],
            np.zeros((count, 1, 0), int),
            np.full(count, terminated),
            np.full(count, truncated),
        )


class Regulator(Toy):
    """x' = x + u, at a cost of x² + u²."""

    actions, continuous = 1, True

    def reset(self, rng, episodes):
        self.x, self.time = rng.uniform(-1, 1, (episodes, 1)), 0

    def step(self, actions):
        cost = (self.x**2 + actions[:, 0] ** 2).sum(1)
        self.x, self.time = self.x + actions[:, 0], self.time + 1
        return self.ending(-cost, truncated=self.time == 3)
