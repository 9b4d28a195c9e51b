"""Lets a trained method play `tinyiborm.pettingzoo.parallel_env`."""

from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.checks import numbers
from tinyiborm.envs.navigation.task import Strangers
from tinyiborm.envs.navigation.views import SCALE, View
from tinyiborm.envs.own_loop import Translator
from tinyiborm.envs.protocol import Observation


class NavigationTranslator(Translator):
    """Each agent rebuilds the world from its last two observations, and observes that copy."""

    def __init__(self, view: View, agents: int | None) -> None:
        """If `agents` is None, the team may have any size."""
        self.view, self.agents, self.rng = view, agents, np.random.default_rng(0)

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        n = self.agents or len(observations)
        names = [f"agent_{number}" for number in range(n)]
        if not isinstance(observations, dict) or set(observations) != set(names):
            raise UserError(f"expected the observations of pettingzoo.parallel_env(agents={n})")
        shape, me = (5 * n - 2 + (n - 1) * (2 * n + 4),), np.arange(n)
        rows = np.array([numbers(f"{a}'s observation", observations[a], shape) for a in names], "d")
        targets = SCALE * rows[:, : 2 * n].reshape(n, n, 2)
        last_pick = rows[:, 4 * n - 2 : 5 * n - 2]
        teammates = SCALE * rows[:, 5 * n - 2 :].reshape(n, n - 1, n + 2, 2)
        now, before = np.zeros((2, n, n, 2))  # Each agent stands at its own origin.
        others = ~np.eye(n, dtype=bool)
        now[others], before[others] = teammates[:, :, -2:].reshape(-1, 2, 2).swapaxes(0, 1)
        if first or not last_pick.any():
            self.task = Strangers(n, self.view)  # Episode k is the world as agent k sees it.
            self.task.load(np.stack([now, targets], 1), self.rng)
            self.task.learners = me[:, None]
        worlds = self.task
        # An agent's own last move shows in how the targets seem to have moved.
        before[me, me] = targets[:, 0] - worlds.targets[:, 0]
        worlds.positions, worlds.before, worlds.targets = now, before, targets
        worlds.picks[me, me] = np.where(last_pick.any(1), last_pick.argmax(1), -1)
        return Observation(*(part.swapaxes(0, 1) for part in worlds.observe()))

    def write(self, actions: Array) -> dict[str, int]:
        return {f"agent_{number}": int(pick) for number, pick in enumerate(actions.ravel())}
