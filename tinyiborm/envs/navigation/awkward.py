"""Crowded and symmetric starts, like those that people write by hand. Training never draws them."""

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation.layouts import arena_side, numbered, scatter

STARTS = {
    "point": "all agents on one point",
    "huddle": "all agents in one square metre",
    "row": "agents in a row, along a wall",
    "tee": "a column of agents, and a row of targets on its axis",
    "queue": "agents and targets on one line",
    "rings": "agents on a circle, and targets halfway between them on another",
    "grids": "agents on a grid, and targets on another",
    "whole_numbers": "whole numbers, with several agents or targets on some points",
}


def awkward_layouts(rng: np.random.Generator, count: int, agents: int, start: str) -> Array:
    """(count, 2, N, 2), like `random_layouts`, for one of the STARTS."""
    layouts = [_layout(rng, agents, start) for _ in range(count)]
    return numbered(np.array(layouts, float))


def _layout(rng: np.random.Generator, n: int, start: str) -> tuple[Array, Array]:
    side, k = arena_side(n), np.arange(n)[:, None]
    spot, shift = rng.uniform(0, side, 2), rng.integers(1, 9)
    line = (k - (n - 1) / 2) * round(rng.uniform(0.1, side / n), 1)  # centred on 0
    along_x, along_y = np.eye(2)

    def ring(turn: float) -> Array:
        angles = 2 * np.pi * (k + turn) / n
        return rng.uniform(0.5, side / 2) * np.hstack([np.cos(angles), np.sin(angles)])

    def grid() -> Array:
        return rng.integers(1, 4) * np.hstack(np.divmod(k, int(np.ceil(np.sqrt(n)))))

    match start:
        case "point":
            return np.tile(spot, (n, 1)), scatter(rng, 1, n)[0]
        case "huddle":
            return spot + rng.uniform(0, 1, (n, 2)), scatter(rng, 1, n)[0]
        case "row":
            return (side / 2 + line) * along_x, scatter(rng, 1, n)[0]
        case "tee":
            return line * along_y, (shift + line) * along_x
        case "queue":
            return line * along_x, (shift + line) * along_x
        case "rings":
            return ring(0), ring(0.5)
        case "grids":
            return grid(), grid() + shift
        case _:
            return rng.integers(4, size=(n, 2)), rng.integers(12, size=(n, 2))
