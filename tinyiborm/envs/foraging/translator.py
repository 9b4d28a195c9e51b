"""Lets a trained method play the lbforaging package."""

from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.checks import whole_numbers
from tinyiborm.envs.foraging.rules import MOVES, Rules, distances
from tinyiborm.envs.foraging.task import Foraging
from tinyiborm.envs.own_loop import Translator
from tinyiborm.envs.protocol import Observation


def _is_ruled_out(rules: Rules, now: Array, earlier: Array, shift: Array) -> bool:
    """Whether it is impossible that the player's window moved by `shift`.

    `earlier` is the previous observation, in the coordinates of the window after that shift.
    """
    me, old_foods = now[rules.foods, :2], earlier[: rules.foods]
    foods, old_foods = now[: rules.foods], old_foods[old_foods[:, 2] > 0]
    # Near the top or the left edge, the window stands still and the player moves in it.
    is_centred = (me == rules.sight) & (earlier[rules.foods, :2] + shift == rules.sight)
    # Foods are never adjacent and never move. So a food can't appear next to a food's old cell.
    food_has_moved = (distances(foods[foods[:, 2] > 0], old_foods) == 1).any()
    stands_on_food = (distances(me[None], old_foods) == 0).any()
    return bool(shift[~is_centred].any() or food_has_moved or stands_on_food)


def _matched(teammates: Array, earlier: Array, tried: Array) -> tuple[int, Array]:
    """Match the visible teammates with those in the `earlier` observation.

    Return the number of matches, and each teammate's move. A teammate either stayed where it was,
    or made one of the moves in `tried`.
    """
    count, moves = 0, np.zeros((len(teammates), 2), int)
    possible = {(0, 0), *map(tuple, tried)}
    for place, teammate in enumerate(teammates[teammates[:, 2] > 0]):
        for number, old in enumerate(earlier):
            if old[2] == teammate[2] and tuple(teammate[:2] - old[:2]) in possible:
                count, moves[place] = count + 1, teammate[:2] - old[:2]
                earlier = earlier[number + 1 :]  # Teammates keep their order in the list.
                break
    return count, moves


def _moves_in_window(rules: Rules, now: Array, before: Array, mine: Array, theirs: Array) -> Array:
    """Infer the teammates' last moves from a player's (F + P, 3) views, under limited sight.

    `mine` is the move that the player tried, and `theirs` are the moves that its teammates tried.
    lbforaging's window moves with the player, and the observation doesn't say whether the player's
    move was blocked. So we test both cases, and take the case that explains the observation better.
    """
    me, cases = rules.foods, []
    for moved in (mine, 0 * mine):
        shift = moved - (now[me, :2] - before[me, :2])
        earlier = before - [*shift, 0]
        count, moves = _matched(now[me + 1 :], earlier[me + 1 :], theirs)
        cases.append(((not _is_ruled_out(rules, now, earlier, shift), count), moves))
    return max(cases, key=lambda case: case[0])[1]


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
