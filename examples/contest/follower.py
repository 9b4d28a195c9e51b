"""A yardstick for the contest: it walks as entry.py does, but to the food nearest its partner."""

import numpy as np

UP, LOAD = 1, 5
STEPS = (-1, 0), (1, 0), (0, -1), (0, 1)


class Entry:
    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.rng = rng

    def act(self, seen) -> np.ndarray:
        episodes, seats, _ = seen.own.shape
        pieces = seen.own[..., :-seats].reshape(episodes, seats, -1, 3)
        foods, me, partner = pieces[:, :, :-2], pieces[:, :, -2, :2], pieces[:, :, -1:, :2]

        away = np.where(foods[..., 2] > 0, abs(foods[..., :2] - partner).sum(axis=3), np.inf)
        goal = np.take_along_axis(foods[..., :2], away.argmin(axis=2)[..., None, None], 2)[:, :, 0]
        gaps = [abs(goal - me - step).sum(axis=2) for step in STEPS]
        move = UP + np.argmin(gaps + self.rng.normal(0, 0.7, np.shape(gaps)), axis=0)
        return np.where(abs(goal - me).sum(axis=2) == 1, LOAD, move)
