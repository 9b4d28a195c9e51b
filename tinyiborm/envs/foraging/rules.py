"""The rules of lbforaging 2.0.0 (Christianos, Schäfer and Albrecht), for E episodes at once.

An episode has F foods and P players. We call each of them a piece, and store it as (row, column,
level).
"""

import re
from typing import NamedTuple

import numpy as np

from tinyiborm.common import Array, UserError

HORIZON = 50
MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])  # wait, N, S, W, E, load
LOAD = 5
# This stands for a piece that is collected, is out of sight, or didn't fit on the board.
GONE = np.array([-1, -1, 0])
MAX_SIDE, MAX_PIECES = 64, 20
NAME = re.compile(r"foraging(-2s)?-(\d{1,9})x(\d{1,9})-(\d{1,9})p-(\d{1,9})f(-coop)?")


class Rules(NamedTuple):
    rows: int
    columns: int
    players: int
    foods: int
    coop: bool  # every food has the highest level that a food can have
    sight: int  # how many cells a player sees in each direction, or 0 for the whole board

    @classmethod
    def named(cls, name: str) -> "Rules":
        found = NAME.fullmatch(name)
        if not found:
            raise UserError(
                f"{name!r} is no foraging task: give its size, players and foods, "
                "as in foraging-8x8-2p-3f or foraging-2s-8x8-2p-2f-coop"
            )
        rows, columns, players, foods = map(int, found.groups()[1:5])
        if not (4 <= rows <= MAX_SIDE and 4 <= columns <= MAX_SIDE):
            raise UserError(f"{name}: each side must be from 4 to {MAX_SIDE}")
        if not (1 <= players <= MAX_PIECES and 1 <= foods <= MAX_PIECES):
            raise UserError(f"{name}: players and foods must each number from 1 to {MAX_PIECES}")
        if players > (room := (rows - 2) * (columns - 2) - 1):
            raise UserError(
                f"{name}: {players} players could leave no cell for food; at most {room} fit"
            )
        return cls(rows, columns, players, foods, bool(found[6]), 2 if found[1] else 0)

    def start(self, rng: np.random.Generator, episodes: int) -> tuple[Array, Array]:
        """New (E, F, 3) foods and (E, P, 3) players."""
        cells = np.indices((self.rows, self.columns)).reshape(2, -1).T
        taken = rng.random((episodes, len(cells))).argsort(1)[:, : self.players]
        levels = rng.integers(1, 3, taken.shape)
        players = np.dstack([cells[taken], levels])

        highest = np.sort(levels)[:, :3].sum(1)  # Three players can always lift a food.
        inside = ((cells > 0) & (cells < cells[-1])).all(1)
        free = np.tile(inside, (episodes, 1))
        np.put_along_axis(free, taken, False, 1)
        foods = np.empty((episodes, self.foods, 3), int)
        for food in range(self.foods):
            place = cells[(rng.random(free.shape) + free).argmax(1)]
            level = highest if self.coop else rng.integers(1, highest + 1)
            foods[:, food] = np.where(free.any(1, keepdims=True), np.c_[place, level], GONE)
            free &= distances(place, cells) > 2  # No cell may be next to two foods.
        return in_reading_order(foods), players

    def move(self, foods: Array, players: Array, actions: Array) -> Array:
        """Return the players after their moves.

        Edges and foods block a move. If several players want the same cell, none of them moves.
        """
        foods, players, moves = _by_episode(foods, players, MOVES.take(actions, 0))
        wanted = players[..., :2] + moves
        moves *= (self.on_board(wanted) & distances(wanted, foods).all(2))[..., None]
        wanted = players[..., :2] + moves
        uncontested = (distances(wanted, wanted) == 0).sum(2) == 1
        players[..., :2] += moves * uncontested[..., None]
        return players

    def on_board(self, cells: Array) -> Array:
        return np.all((cells >= 0) & (cells < (self.rows, self.columns)), -1)

    def in_sight(self, pieces: Array) -> tuple[Array, Array]:
        """Hide the pieces that each player can't see, among its (E, P, F + P, 3) pieces.

        Also return which teammate is shown in each of a player's teammate slots, or -1 for an empty
        slot.

        Positions are relative to the top left corner of a window around the player. At the top and
        left edges of the board, the window shifts inward. lbforaging shows every player in that
        window, but shows a food only if it is within `sight` cells of the player.
        """
        (pieces,) = _by_episode(pieces)
        me, is_player = pieces[:, :, self.foods, None, :2], np.arange(pieces.shape[2]) >= self.foods
        corner = np.maximum(me - self.sight, 0)
        last = np.where(is_player[:, None], corner + 2 * self.sight, me + self.sight)
        outside = (pieces[..., :2] < corner) | (pieces[..., :2] > last)
        hidden = outside.any(3)
        pieces[..., :2] -= corner
        pieces = np.where(hidden[..., None], GONE, pieces)
        order = (2 * is_player + hidden).argsort(kind="stable")  # Visible pieces come first.
        first = self.foods + 1  # where the teammates begin
        shown = np.where(np.take_along_axis(hidden, order, 2), -1, order - first)[..., first:]
        return reordered(pieces, order), shown


def load(foods: Array, players: Array, actions: Array) -> tuple[Array, Array]:
    """Return the remaining foods, and each player's share of the levels that were collected.

    A food is collected when the levels of the adjacent players who load it add up to at least the
    food's level.
    """
    foods, players, actions = _by_episode(foods, players, actions)
    lifting = (actions == LOAD) * players[..., 2]
    efforts = (distances(players, foods) == 1) * lifting[..., None]  # (E, P, F)
    total = efforts.sum(1)
    collected = (total >= foods[..., 2]) & (total > 0)
    shares = efforts * (collected * foods[..., 2] / np.maximum(total, 1))[:, None]
    if (changed := collected.any(1)).any():
        foods[collected] = GONE
        foods[changed] = in_reading_order(foods[changed])
    return foods, shares.sum(2)


def _by_episode(*arrays: Array) -> list[Array]:
    """Copy arrays in Fortran order. NumPy's inner loops then run over episodes, which is faster."""
    return [array.copy("F") for array in arrays]


def distances(these: Array, those: Array) -> Array:
    """The (..., A, B) Manhattan distances between A pieces and B other pieces."""
    down = these[..., :, None, 0] - those[..., None, :, 0]
    across = these[..., :, None, 1] - those[..., None, :, 1]
    return abs(down) + abs(across)


def in_reading_order(foods: Array) -> Array:
    """Sort the foods by row and then by column, with the missing foods last."""
    return reordered(foods, np.lexsort((foods[..., 1], foods[..., 0], foods[..., 2] == 0)))


def reordered(pieces: Array, order: Array) -> Array:
    """Put (..., N, 3) pieces in a (..., N) order, several times faster than `take_along_axis`."""
    starts = np.arange(0, order.size, order.shape[-1]).reshape(*order.shape[:-1], 1)
    return pieces.reshape(-1, 3).take(starts + order, 0)
