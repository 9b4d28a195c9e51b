"""A yardstick for the contest: it takes any action."""

import numpy as np


class Entry:
    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.rng = rng

    def act(self, seen) -> np.ndarray:
        return self.rng.integers(6, size=seen.own.shape[:2])
