"""Scripted foragers. Each ranks the foods by its own rule, walks to the first, and loads it."""

from functools import partial

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.foraging.rules import LOAD, MAX_SIDE, MOVES, distances
from tinyiborm.envs.foraging.task import Foraging


def forage(order: str, sign: int, task: Foraging) -> Array:
    """(E, P) actions, each from that player's own observations. A sign of -1 reverses `order`."""
    rules, me = task.rules, [task.rules.foods]  # A player's own entry follows the foods.
    if rules.sight:
        raise UserError("a scripted forager has to see the whole board, and -2s limits its sight")
    foods, here = task.now[:, :, : rules.foods], task.now[:, :, me, :2]
    ranks = {
        "row": foods[..., 0] * MAX_SIDE + foods[..., 1],
        "column": foods[..., 1] * MAX_SIDE + foods[..., 0],
        "distance from the start": distances(task.first[:, :, me], foods)[:, :, 0],
    }
    choice = np.where(foods[..., 2] > 0, sign * ranks[order], np.inf).argmin(2)
    goal = np.take_along_axis(foods[..., :2], choice[..., None, None], 2)

    # Step toward the nearest free cell beside the goal. A penalty for stepping back makes the
    # player walk around obstacles.
    sides, cells, last = goal + MOVES[1:LOAD], here + MOVES[1:LOAD], task.before[:, :, me, :2]
    taken = (distances(sides, task.now) == 0).any(3)
    gaps = np.where(taken[:, :, None], np.inf, distances(cells, sides)).min(3)
    gaps += 3 * (distances(cells, last)[..., 0] == 0)
    gaps[~rules.on_board(cells) | (distances(cells, task.now) == 0).any(3)] = np.inf
    moves = 1 + gaps.argmin(2)
    # If several players want the same cell, none of them moves. So players who didn't move at the
    # last step take turns to try, while the other stuck players wait.
    stuck = (here == last).all((2, 3)) & (task.time > 0)
    moves[stuck & (np.arange(rules.players) != task.time % rules.players)] = 0
    return np.where(distances(here, goal)[..., 0, 0] == 1, LOAD, moves)


SCRIPTS = {
    "top": partial(forage, "row", 1),
    "bottom": partial(forage, "row", -1),
    "left": partial(forage, "column", 1),
    "right": partial(forage, "column", -1),
    "nearest": partial(forage, "distance from the start", 1),
    "farthest": partial(forage, "distance from the start", -1),
}
