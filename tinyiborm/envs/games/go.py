"""Go on 5×5: captures, no suicide, positional superko, passing, and area scoring."""

from dataclasses import dataclass

from tinyiborm.envs.games.position import Position

SIDE, PASS, KOMI = 5, 25, 7.5
MAX_PLIES = 100  # A game that reaches this many moves is scored as it stands.
BOARD = (1 << 25) - 1
LEFT_EDGE = sum(1 << row * SIDE for row in range(SIDE))
OFF_LEFT, OFF_RIGHT = BOARD ^ LEFT_EDGE, BOARD ^ LEFT_EDGE << SIDE - 1


def around(points: int) -> int:
    """The points that are adjacent to any of these points. Both sets are bit masks."""
    return (points & OFF_LEFT) >> 1 | (points & OFF_RIGHT) << 1 | points >> 5 | points << 5 & BOARD


def connected(points: int, goal: int) -> int:
    """The subset of `points` that touches `goal`, directly or through a chain of `points`."""
    found = around(goal) & points
    while found != points and (more := around(found) & points & ~found):
        found |= more
    return found


NEIGHBOURS = [around(1 << point) for point in range(PASS)]


@dataclass
class Go5(Position):
    side, actions = SIDE, PASS + 1

    history: frozenset[tuple[int, int]] = frozenset()  # every earlier board, as (black, white)

    def _board(self, mine: int, theirs: int) -> tuple[int, int]:
        return (theirs, mine) if self.ply % 2 else (mine, theirs)

    def _place(self, point: int) -> tuple[int, int] | None:
        """Both sides' stones after a move on an empty point, or None if the move is illegal."""
        mine, theirs = self.mine | 1 << point, self.theirs
        if NEIGHBOURS[point] & theirs:
            # Stones that touch no empty point are captured.
            theirs = connected(theirs, BOARD ^ (mine | theirs))
        empty = BOARD ^ (mine | theirs)
        suicide = not NEIGHBOURS[point] & empty and connected(mine, empty) != mine
        return None if suicide or self._board(mine, theirs) in self.history else (mine, theirs)

    def _empty_points(self) -> list[int]:
        taken = self.mine | self.theirs
        return [point for point in range(PASS) if not taken >> point & 1]

    def _after(self, stones: tuple[int, int] | None) -> Position:
        """The next position. `stones` is the board after the move, or None for a pass."""
        mine, theirs = stones or (self.mine, self.theirs)
        history = self.history | {self._board(self.mine, self.theirs)}
        return Go5(theirs, mine, self.ply + 1, 0 if stones else self.passes + 1, history)

    def moves(self) -> list[int]:
        return [point for point in self._empty_points() if self._place(point)] + [PASS]

    def play(self, move: int) -> Position:
        return self._after(None if move == PASS else self._place(move))

    def play_quickly(self, chance: float) -> Position:
        """Play a random move that doesn't fill the mover's own eye. Pass if there is none."""
        points = [point for point in self._empty_points() if NEIGHBOURS[point] & ~self.mine]
        while points:
            # The fraction serves as the next random number.
            index, chance = divmod(chance * len(points), 1)
            if stones := self._place(points.pop(int(index))):
                return self._after(stones)
        return self._after(None)

    def lead(self) -> float:
        """The mover's stones and territory minus the opponent's, including White's komi."""
        empty = BOARD ^ (self.mine | self.theirs)
        mine, theirs = (stones | connected(empty, stones) for stones in (self.mine, self.theirs))
        return mine.bit_count() - theirs.bit_count() + (KOMI if self.ply % 2 else -KOMI)

    def outcome(self) -> int | None:
        if self.passes < 2 and self.ply < MAX_PLIES:
            return None
        return 1 if self.lead() > 0 else -1
