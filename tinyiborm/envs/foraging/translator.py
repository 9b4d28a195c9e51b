"""Lets a trained method play the lbforaging package."""

from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.foraging.rules import MOVES, Rules
from tinyiborm.envs.foraging.task import Foraging
from tinyiborm.envs.outside.gate import whole_numbers
from tinyiborm.envs.own_loop import Translator
from tinyiborm.envs.protocol import Observation


def _moves_in_window(rules: Rules, now: Array, before: Array, mine: Array, theirs: Array) -> Array:
    """The last moves of the teammates in one player's (F + P, 3) observation, if sight is limited.

    The package's window moves with the player, and doesn't say whether the move `mine` was
    blocked. So we try both, and take the reading that leaves less unexplained. `theirs` are the
    moves that the teammates tried.
    """
    me, readings = rules.foods, []
    possible = {(0, 0), *map(tuple, theirs)}
    for moved in (mine, 0 * mine):
        # How far the window has moved. Near the top or the left edge, it stands still.
        shift = moved - (now[me, :2] - before[me, :2])
        is_free = np.maximum(now[me, :2], before[me, :2]) >= rules.sight
        is_free &= now[me, :2] == before[me, :2]
        misfits = 10 * int((shift * ~is_free).any())
        earlier = before - [*shift, 0]
        for food in now[:me][now[:me, 2] > 0]:  # Foods lie apart, so none is next to an old one.
            gaps = np.abs(earlier[:me, :2] - food[:2]).sum(1)
            misfits += 10 * int((gaps[before[:me, 2] > 0] == 1).any())
        misfits += 10 * int((earlier[:me, :2] == now[me, :2])[before[:me, 2] > 0].all(1).any())

        moves, unmatched = np.zeros((rules.players - 1, 2), int), list(earlier[me + 1 :])
        for place, teammate in enumerate(now[me + 1 :]):
            for number, old in enumerate(unmatched if teammate[2] else ()):
                if old[2] == teammate[2] and tuple(teammate[:2] - old[:2]) in possible:
                    moves[place], misfits = teammate[:2] - old[:2], misfits - 1
                    del unmatched[: number + 1]  # Teammates are always listed in one order.
                    break
        readings.append((misfits, moves))
    return min(readings, key=lambda reading: reading[0])[1]


class PackageTranslator(Translator):
    """Reads lbforaging's tuple of observations, and writes a tuple of actions."""

    now: Array
    tried: Array  # the (P, 2) moves of the last actions

    def __init__(self, task: Foraging) -> None:
        self.rules, self.view = task.rules, task.view

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        rules = self.rules
        shape = rules.players, 3 * (rules.foods + rules.players)
        now = whole_numbers("lbforaging's observation", observations, shape, -1, 10_000)
        now = now.reshape(rules.players, -1, 3)
        before, self.now = now if first else self.now, now
        moves = (now - before)[:, rules.foods + 1 :, :2]
        for player in range(rules.players) if rules.sight and not first else ():
            mine, theirs = self.tried[player], np.delete(self.tried, player, 0)
            moves[player] = _moves_in_window(rules, now[player], before[player], mine, theirs)
        return self.view(now[None], before[None], moves[None])

    def write(self, actions: Array) -> tuple[int, ...]:
        self.tried = MOVES[actions[0]]
        return tuple(actions[0].tolist())
