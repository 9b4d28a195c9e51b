"""A game that is given as a tree of moves."""

from dataclasses import dataclass, field

from tinyiborm.envs.games.position import Position

TINY = {"hidden1": 16, "hidden2": 16, "train_simulations": 4, "simulations": 4}


@dataclass
class Tree(Position):
    """A nested list. A leaf is the outcome for the first player."""

    side, actions = 1, 3
    below: object = field(default=None)

    def moves(self):
        return list(range(len(self.below)))

    def play(self, move):
        return Tree(ply=self.ply + 1, below=self.below[move])

    def outcome(self):
        return None if isinstance(self.below, list) else self.below * (-1) ** self.ply
