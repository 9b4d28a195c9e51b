"""PUCT tree search, for many games at once so that a network sees their leaves in one batch."""

from collections.abc import Callable

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.games.position import Position

EXPLORATION = 1.5  # c_puct

# An evaluator gives, for each position, the actions' logits and the value for the player to move.
Evaluator = Callable[[list[Position]], tuple[Array, Array]]


class Node:
    """A position, and the statistics of its moves, from the view of the player to move."""

    def __init__(self, position: Position) -> None:
        self.position, self.outcome = position, position.outcome()
        self.moves = position.moves() if self.outcome is None else []
        self.children: dict[int, Node] = {}  # by index into `moves`
        self.priors, self.visits, self.totals = np.zeros((3, len(self.moves)))
        self.value, self.count = 0.0, 1  # the evaluator's value, and how often search has come here

    def values(self) -> Array:
        """Each move's mean value Q. The position's own value counts as the move's first visit."""
        return (self.totals + self.value) / (self.visits + 1)

    def visit_shares(self) -> Array:
        shares = np.zeros(self.position.actions, np.float32)
        shares[self.moves] = self.visits / self.visits.sum()
        return shares

    def ranking(self) -> Array:
        """Indices into `moves`, best first: by visits, then by value."""
        return np.lexsort((-self.values(), -self.visits))


Path = list[tuple[Node, int]]


def select(root: Node) -> Path:
    """Descend by the highest Q + U, where U is the exploration bonus, to a new or final move."""
    path: Path = []
    node: Node | None = root
    while node and node.outcome is None:
        bonus = EXPLORATION * node.count**0.5 * node.priors / (node.visits + 1)
        index = int((node.values() + bonus).argmax())
        path.append((node, index))
        node = node.children.get(index)
    return path


def expand(path: Path) -> Node:
    node, index = path[-1]
    if index not in node.children:
        node.children[index] = Node(node.position.play(node.moves[index]))
    return node.children[index]


def evaluate(leaves: list[Node], evaluator: Evaluator) -> None:
    """Give new leaves their priors and value. A finished game needs neither."""
    if unfinished := [leaf for leaf in leaves if leaf.outcome is None]:
        logits, values = evaluator([leaf.position for leaf in unfinished])
        weights = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64) + 1e-300
        for leaf, row, value in zip(unfinished, weights, values.tolist(), strict=True):
            legal = row[leaf.moves]
            leaf.priors, leaf.value = legal / legal.sum(), value


def back_up(path: Path, leaf: Node) -> None:
    value = leaf.value if leaf.outcome is None else leaf.outcome
    for node, index in reversed(path):
        value = -value  # What is good for a player is just as bad for the one who moved before.
        node.visits[index] += 1
        node.totals[index] += value
        node.count += 1


def search(
    positions: list[Position],
    evaluator: Evaluator,
    simulations: int,
    noise: np.random.Generator | None = None,
) -> list[Node]:
    """Search from each position, and return the trees' roots.

    If a random generator `noise` is given, each root's priors are mixed with 25% Dirichlet noise.
    """
    roots = [Node(position) for position in positions]
    evaluate(roots, evaluator)
    if noise:
        for root in roots:
            concentration = np.full(len(root.moves), 10 / root.position.actions)
            root.priors = 0.75 * root.priors + 0.25 * noise.dirichlet(concentration)
    for _ in range(simulations):
        paths = [select(root) for root in roots]
        leaves = [expand(path) for path in paths]
        evaluate(leaves, evaluator)
        for path, leaf in zip(paths, leaves, strict=True):
            back_up(path, leaf)
    return roots


def rollout(position: Position, rng: np.random.Generator) -> int:
    """The outcome, for the player to move, of playing on at random."""
    sign = 1
    while (outcome := position.outcome()) is None:
        position, sign = position.play_quickly(rng.random()), -sign
    return sign * outcome


def rollout_evaluator(rng: np.random.Generator) -> Evaluator:
    """An evaluator with no network: uniform priors, and one random game's outcome as the value."""

    def evaluator(positions: list[Position]) -> tuple[Array, Array]:
        logits = np.zeros((len(positions), positions[0].actions))
        return logits, np.array([rollout(position, rng) for position in positions])

    return evaluator
