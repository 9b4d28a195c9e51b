"""The interface of a two-player board game, and tic-tac-toe. Boards are bit masks, row by row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from tinyiborm.common import Array


@dataclass
class Position(ABC):
    """A position in a game, which never changes once it is made.

    `mine` holds the stones of the player to move, and `theirs` holds the opponent's. A subclass
    called with no arguments gives the starting position.
    """

    side: ClassVar[int]
    actions: ClassVar[int]  # the number of actions: one for each point, and perhaps a pass

    mine: int = 0
    theirs: int = 0
    ply: int = 0  # moves so far: an even number when it is the first player's turn
    passes: int = 0  # the number of consecutive passes

    @abstractmethod
    def moves(self) -> list[int]:
        """The legal moves."""

    @abstractmethod
    def play(self, move: int) -> "Position": ...

    @abstractmethod
    def outcome(self) -> int | None:
        """The result for the player to move: 1, 0 or -1. It is None while the game goes on."""

    def play_quickly(self, chance: float) -> "Position":
        """One move of a rollout, chosen by `chance`, which is uniform in [0, 1)."""
        moves = self.moves()
        return self.play(moves[int(chance * len(moves))])


def features(positions: list[Position]) -> Array:
    """A row of network inputs for each position.

    A row holds the mover's stones, the opponent's stones, whether the mover is the first player,
    and whether the opponent has just passed.
    """
    rows = np.array([(p.mine, p.theirs, p.ply % 2 == 0, p.passes > 0) for p in positions])
    stones = rows[:, :2, None] >> np.arange(positions[0].side ** 2) & 1
    return np.concatenate([stones.reshape(len(rows), -1), rows[:, 2:]], 1, dtype=np.float32)


@cache
def symmetries(game: type[Position]) -> tuple[Array, Array]:
    """The board's 8 rotations and reflections, as permutations of `features` and of actions."""
    area = game.side**2
    board = np.arange(area).reshape(game.side, game.side)
    points = [np.rot90(b, turns).ravel() for b in (board, board.T) for turns in range(4)]
    feature_orders = [[*p, *(p + area), 2 * area, 2 * area + 1] for p in points]
    return np.array(feature_orders), np.array([[*p, *range(area, game.actions)] for p in points])


class TicTacToe(Position):
    side, actions = 3, 9
    # Each octal digit is one row of the board.
    lines = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)

    def moves(self) -> list[int]:
        taken = self.mine | self.theirs
        return [point for point in range(9) if not taken >> point & 1]

    def play(self, move: int) -> Position:
        return TicTacToe(self.theirs, self.mine | 1 << move, self.ply + 1)

    def outcome(self) -> int | None:
        for line in self.lines:
            if self.theirs & line == line:
                return -1
        return 0 if self.ply == 9 else None


@cache
def _minimax(mine: int, theirs: int) -> int:
    position = TicTacToe(mine, theirs, (mine | theirs).bit_count())
    outcome = position.outcome()
    return max(_move_values(position).values()) if outcome is None else outcome


def _move_values(position: Position) -> dict[int, int]:
    return {
        move: -_minimax(position.theirs, position.mine | 1 << move) for move in position.moves()
    }


def perfect_moves(position: Position) -> list[int]:
    """The moves that minimax ranks best in tic-tac-toe."""
    values = _move_values(position)
    return [move for move, value in values.items() if value == max(values.values())]


def open_positions() -> list[Position]:
    """Every position of tic-tac-toe in which there is a move to make."""
    found: list[Position] = []
    level: list[Position] = [TicTacToe()]
    while level:
        found += level
        children = (position.play(move) for position in level for move in position.moves())
        level = list({(c.mine, c.theirs): c for c in children if c.outcome() is None}.values())
    return found
