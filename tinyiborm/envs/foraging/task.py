"""Foraging as a `Task`."""

from collections.abc import Callable

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.foraging.rules import HORIZON, Rules, load
from tinyiborm.envs.foraging.views import VIEWS
from tinyiborm.envs.protocol import FullTask, Observation, Step


class Foraging(FullTask):
    actions = 6

    def __init__(self, rules: Rules, view: str = "relative") -> None:
        self.rules, self.view = rules, VIEWS[view]
        numbers = range(rules.players)
        self.me_first = np.array([sorted(numbers, key=lambda n: n != me) for me in numbers])

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.begin(*self.rules.start(rng, episodes))

    def begin(self, foods: Array, players: Array) -> None:
        self.foods, self.players, self.time = foods, players, 0
        self.harvest = foods[..., 2].sum(1)  # rewards are shares of it, so a cleared board gives 1
        self.now = self.before = self.first = self.look(np.zeros(players.shape[:2], int))[0]

    def look(self, actions: Array) -> tuple[Array, Array]:
        """lbforaging's (E, P, F + P, 3) observations, and the actions of the teammates in them."""
        foods = self.foods[:, None].repeat(self.rules.players, 1)
        pieces = np.concatenate([foods, self.players.take(self.me_first, 1)], 2)
        actions = actions.take(self.me_first[:, 1:], 1)
        return self.rules.in_sight(pieces, actions) if self.rules.sight else (pieces, actions)

    def observe(self, view: Callable[[Array, Array], Observation] | None = None) -> Observation:
        return (view or self.view)(self.now, self.before)

    def step(self, actions: Array) -> Step:
        self.players = self.rules.move(self.foods, self.players, actions)
        self.foods, shares = load(self.foods, self.players, actions)
        self.before = self.now
        self.now, teammate_actions = self.look(actions)
        self.time += 1
        cleared = self.foods[:, 0, 2] == 0
        return Step(
            rewards=shares / self.harvest[:, None],
            teammate_actions=teammate_actions,
            terminated=cleared,
            truncated=~cleared & (self.time >= HORIZON),
            success=cleared,
        )

    def keep(self, running: Array) -> None:
        self.foods, self.players = self.foods[running], self.players[running]
        self.now, self.before = self.now[running], self.before[running]
        self.first, self.harvest = self.first[running], self.harvest[running]
