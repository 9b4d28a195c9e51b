"""A starter entry for the contest, which contest.md explains. It ignores its partner: do better."""

import numpy as np

WAIT, UP, DOWN, LEFT, RIGHT, LOAD = range(6)
STEPS = {UP: (-1, 0), DOWN: (1, 0), LEFT: (0, -1), RIGHT: (0, 1)}  # in rows and columns


class Entry:
    """It plays many episodes at once, so each array has a row for each episode."""

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        """New episodes begin. Set all that you remember here, and draw only from `rng`."""
        self.rng = rng
        self.taste = rng.integers(6, size=episodes)  # It decides which food comes next.

    def act(self, seen) -> np.ndarray:
        """Returns (episodes, 2) actions: one for each seat, of which the contest uses yours."""
        episodes, seats, _ = seen.own.shape
        # A piece is (row, column, level). A food that is gone has level 0, and is listed last.
        pieces = seen.own[..., :-seats].reshape(episodes, seats, -1, 3)
        foods, me = pieces[:, :, :-2], pieces[:, :, -2, :2]  # The last piece is your partner.

        remaining = (foods[:, 0, :, 2] > 0).sum(axis=1)
        goal = foods[np.arange(episodes), :, self.taste % remaining, :2]
        gaps = [abs(goal - me - step).sum(axis=2) for step in STEPS.values()]
        # A little noise picks among equally good steps, and so gets round most obstacles.
        move = UP + np.argmin(gaps + self.rng.normal(0, 0.7, np.shape(gaps)), axis=0)
        return np.where(abs(goal - me).sum(axis=2) == 1, LOAD, move)

    def keep(self, running: np.ndarray) -> None:
        """Some episodes have ended. Keep what you remember of those where `running` is true."""
        self.taste = self.taste[running]
