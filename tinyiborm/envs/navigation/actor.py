"""Lets a trained method play `tinyiborm.pettingzoo.parallel_env`."""

from dataclasses import replace
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.navigation.strangers import Strangers
from tinyiborm.envs.navigation.views import SCALE
from tinyiborm.envs.outside.gate import numbers


class NavigationActor:
    """Each agent rebuilds the world from its own last two observations, and acts in that copy."""

    def __init__(self, player: Any) -> None:
        self.player, self.rng = player, np.random.default_rng(0)
        self.reset()

    def reset(self) -> None:
        self.worlds: Strangers | None = None  # episode k is the world as agent k sees it

    def rows(self, observations: Any) -> Array:
        n = len(observations) if self.player.any_team else self.player.task.agents
        names = [f"agent_{number}" for number in range(n)]
        if not isinstance(observations, dict) or set(observations) != set(names):
            raise UserError(f"expected observations from pettingzoo.parallel_env(agents={n})")
        size = 5 * n - 2 + (n - 1) * (2 * n + 4)
        return np.array([numbers(f"{a}'s observation", observations[a], (size,)) for a in names])

    def __call__(self, observations: Any, infos: Any = None) -> dict[str, int]:
        rows = self.rows(observations).astype(float)
        n, me = len(rows), np.arange(len(rows))
        targets = SCALE * rows[:, : 2 * n].reshape(n, n, 2)
        last_pick = rows[:, 4 * n - 2 : 5 * n - 2]
        teammates = SCALE * rows[:, 5 * n - 2 :].reshape(n, n - 1, n + 2, 2)
        now, before = np.zeros((2, n, n, 2))  # each agent stands at its own origin
        others = ~np.eye(n, dtype=bool)
        now[others], before[others] = teammates[:, :, -2:].reshape(-1, 2, 2).swapaxes(0, 1)
        if self.worlds is None or not last_pick.any():
            self.worlds = Strangers(n, replace(self.player.task.view, training=False))
            self.worlds.load(np.stack([now, targets], 1), self.rng)
            self.worlds.learners = me[:, None]  # in its own copy, an agent moves only itself
        worlds = self.worlds
        before[me, me] = targets[:, 0] - worlds.targets[:, 0]  # I moved as the targets seem to have
        worlds.positions, worlds.before, worlds.targets = now, before, targets
        worlds.picks[me, me] = np.where(last_pick.any(1), last_pick.argmax(1), -1)
        picks = self.player.policy(worlds)[:, 0]
        return {f"agent_{number}": int(pick) for number, pick in enumerate(picks)}
