"""The rules of navigation: moves, rewards and endings."""

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation.layouts import arena_side, distances
from tinyiborm.envs.protocol import Step

ROUNDING = 1e-9  # A distance of exactly 1 or 2 is common, and must not depend on rounding.
ARRIVAL_RADIUS, COLLISION_RADIUS = 2 - ROUNDING, 1 - ROUNDING
STEP_COST, CONFLICT_COST, CRASH_COST, HARMONY_BONUS = 1 / 15, 2.0, 3.0, 0.8 / 15


def pick_rewards(picks: Array) -> Array:
    """The terms of the reward that depend on the (..., N) picks alone."""
    rivals = (picks[..., :, None] == picks[..., None, :]).sum(-1) - 1
    all_differ = ~rivals.any(-1, keepdims=True)
    return HARMONY_BONUS * all_differ - CONFLICT_COST * rivals - STEP_COST


def bottleneck_assignment(costs: Array) -> Array:
    """Assign a different column to each row, so that the largest cost is as small as possible."""
    rows: list[list[int]] = costs.tolist()
    limit = int(max(costs.min(0).max(), costs.min(1).max()))  # This is a lower bound.
    owner: dict[int, int] = {}  # column -> row

    def place(row: int, tried: set[int]) -> bool:
        """Find a column for `row` within the limit, reassigning other rows if necessary."""
        for column, cost in enumerate(rows[row]):
            if cost <= limit and column not in tried:
                tried.add(column)
                if column not in owner or place(owner[column], tried):
                    owner[column] = row
                    return True
        return False

    for row in range(len(rows)):
        while not place(row, set()):
            limit += 1
    return np.array(sorted(owner, key=owner.__getitem__))


class World:
    """E episodes, each with N agents and N targets. views.py says what an agent observes."""

    per_episode: tuple[str, ...] = (
        "positions",
        "before",
        "targets",
        "picks",
        "learners",
        "horizon",
    )

    def __init__(self, agents: int) -> None:
        self.agents = self.actions = agents
        self.not_me = ~np.eye(agents, dtype=bool)
        self.others = np.nonzero(self.not_me)[1].reshape(agents, agents - 1)

    def load(self, layouts: Array, rng: np.random.Generator) -> None:
        self.rng, self.time = rng, 0
        self.positions = self.before = layouts[:, 0]  # (E, N, 2)
        self.targets = layouts[:, 1]
        self.picks = np.full((len(layouts), self.agents), -1)  # Nobody has picked a target yet.
        self.learners = np.indices(self.picks.shape)[1]  # (E, L): the agents that a policy moves
        # A task from a file may be larger than the arena.
        extent = np.ptp(layouts, axis=(1, 2)).max(-1)
        self.horizon = np.round(2 * np.maximum(arena_side(self.agents), extent))

    def keep(self, running: Array) -> None:
        for name in self.per_episode:
            setattr(self, name, getattr(self, name)[running])

    def step(self, actions: Array) -> Step:
        episode = np.arange(len(actions))[:, None]
        goals = self.targets[episode, actions]
        offset = goals - self.positions
        distance = np.hypot(offset[..., :1], offset[..., 1:])
        arrived = distance < ARRIVAL_RADIUS  # (E, N, 1)
        moved = np.where(arrived, goals, self.positions + offset / np.maximum(distance, 1))
        self.before, self.positions, self.picks = self.positions, moved, actions
        self.time += 1

        rivals = (actions[:, :, None] == actions[:, None]) & self.not_me  # (E, N, N)
        crashed = (rivals & arrived & arrived.mT).any(-1)
        collision = (rivals & (distances(moved, moved) < COLLISION_RADIUS)).any((1, 2))
        success = arrived.all((1, 2)) & ~rivals.any((1, 2))
        terminated = success | collision
        return Step(
            rewards=pick_rewards(actions) - CRASH_COST * crashed,
            teammate_actions=actions[episode[..., None], self.teammates(moved)],
            terminated=terminated,
            truncated=~terminated & (self.time >= self.horizon),
            success=success,
        )

    def teammates(self, positions: Array) -> Array:
        """(E, N, N - 1): each agent's teammates sorted by x, which is the order that it sees."""
        by_x = positions[:, self.others, 0].argsort(-1, kind="stable")
        # The teammates' numbers skip the agent's own.
        return by_x + (by_x >= np.arange(self.agents)[:, None])

    def of_learners(self, values: Array) -> Array:
        """Select the learning agents: (E, N, ...) -> (E, L, ...). Here every agent learns."""
        return values

    def best_assignment(self) -> Array:
        """(E, N): the fixed picks that finish soonest. No method ever learns from them."""
        steps = np.maximum(1, distances(self.positions, self.targets) + ROUNDING).astype(int)
        return np.array([bottleneck_assignment(costs) for costs in steps])

    def steps_taken(self) -> Array:
        return np.full(len(self.picks), self.time)
