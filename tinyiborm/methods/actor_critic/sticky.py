"""Exploration for a learner that has nothing to go by: it keeps to one action for a while."""

import numpy as np

from tinyiborm.common import Array

CHANGES = 1.0, 0.05  # An episode has one of these for its chance, at each step, of new noise.


class StickyNoise:
    """Samples by the Gumbel-max trick. In half of the episodes, the noise lasts about 20 steps.

    Each action is about as likely as it would be anyway. Fresh draws cancel each other out, and so
    search near the start, while long stretches of one action go far. A task may need either.
    """

    def __init__(self, rng: np.random.Generator, episodes: int) -> None:
        self.rng, self.episodes = rng, episodes
        self.noise: Array | None = None

    def sample(self, logits: Array, live: Array) -> Array:
        """From the (E, L, actions) logits of the episodes whose numbers are in `live`."""
        if self.noise is None:
            self.noise = self.rng.gumbel(size=(self.episodes, *logits.shape[1:]))
            self.chances = self.rng.choice(CHANGES, (self.episodes, 1, 1))
        changes = self.rng.random((*logits.shape[:2], 1)) < self.chances[live]
        self.noise[live] = np.where(changes, self.rng.gumbel(size=logits.shape), self.noise[live])
        return (logits + self.noise[live]).argmax(-1)
