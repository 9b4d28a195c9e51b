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
        # Rewards are divided by the foods' total level, so clearing the board gives a return of 1.
        self.harvest = foods[..., 2].sum(1)
        self.now, self.shown = self.look()
        self.before = self.first = self.now
        self.last_moves = np.zeros((*self.shown.shape, 2), int)

    def look(self) -> tuple[Array, Array]:
        """lbforaging's (E, P, F + P, 3) observations, and the number of each teammate in them."""
        foods = self.foods[:, None].repeat(self.rules.players, 1)
        pieces = np.concatenate([foods, self.players.take(self.me_first, 1)], 2)
        teammates = self.me_first[None, :, 1:].repeat(len(pieces), 0)
        if not self.rules.sight:
            return pieces, teammates
        pieces, places = self.rules.in_sight(pieces)
        return pieces, np.where(places < 0, -1, np.take_along_axis(teammates, places, 2))

    def observe(self, view: Callable[..., Observation] | None = None) -> Observation:
        return (view or self.view)(self.now, self.before, self.last_moves)

    def step(self, actions: Array) -> Step:
        earlier, shown_earlier, self.before = self.players, self.shown, self.now
        self.players = self.rules.move(self.foods, self.players, actions)
        self.foods, shares = load(self.foods, self.players, actions)
        self.now, self.shown = self.look()
        moves = (self.players - earlier)[..., :2]
        if self.rules.sight:
            theirs = np.arange(len(actions))[:, None, None], self.shown
            teammate_actions = np.where(self.shown < 0, -1, actions[theirs])
            was_seen = (self.shown[..., None] == shown_earlier[:, :, None]).any(-1)
            self.last_moves = moves[theirs] * (was_seen & (self.shown >= 0))[..., None]
        else:
            teammate_actions = actions.take(self.me_first[:, 1:], 1)
            self.last_moves = moves.take(self.me_first[:, 1:], 1)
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
        self.shown, self.last_moves = self.shown[running], self.last_moves[running]
