"""Exploration for a learner that has nothing to go by: it keeps to one action for a while."""

import numpy as np

from tinyiborm.common import Array

CHANGE = 0.05  # the chance, at each step, that an agent's noise is drawn anew


class StickyNoise:
    """Samples by the Gumbel-max trick, with noise that lasts about twenty steps.

    Each action is about as likely as it would be anyway. But fresh draws cancel each other out,
    and leave an agent near its start, while long stretches of one action take it far.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.noise: Array | None = None

    def sample(self, logits: Array, live: Array) -> Array:
        """From the (E, L, actions) logits of the episodes whose numbers are in `live`."""
        fresh = self.rng.gumbel(size=logits.shape)
        if self.noise is None:
            self.noise = np.zeros((live[-1] + 1, *logits.shape[1:]))
            self.noise[live] = fresh
        changes = self.rng.random((*logits.shape[:2], 1)) < CHANGE
        self.noise[live] = np.where(changes, fresh, self.noise[live])
        return (logits + self.noise[live]).argmax(-1)
