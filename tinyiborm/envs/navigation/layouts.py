"""Where agents and targets start."""

import math

import numpy as np

from tinyiborm.common import Array

MIN_AGENTS, MAX_AGENTS = 2, 50
MARGIN, SPACING = 0.5, 3.0


def arena_side(agents: int) -> float:
    """The arena's side in metres. Beyond the paper's seven agents, it grows to keep the density."""
    return 15 * math.sqrt(max(agents, 7) / 7)


def numbered(points: Array) -> Array:
    """Sort (..., N, 2) points by x, and then by y. A point's place in this order is its number."""
    order = np.lexsort((points[..., 1], points[..., 0]))
    return np.take_along_axis(points, order[..., None], axis=-2)


def distances(points: Array, others: Array) -> Array:
    """The (E, N, M) distances between (E, N, 2) points and (E, M, 2) other points."""
    x, y = (points[:, :, None, axis] - others[:, None, :, axis] for axis in (0, 1))
    return np.sqrt(x * x + y * y)


def _crowded(points: Array) -> Array:
    """(E, N): whether each point is too close to an earlier one."""
    earlier = np.tri(points.shape[1], k=-1, dtype=bool)
    return ((distances(points, points) <= SPACING) & earlier).any(-1)


def scatter(rng: np.random.Generator, count: int, agents: int) -> Array:
    """Draw (count, N, 2) sorted points that are more than SPACING metres apart."""
    low, high = MARGIN, arena_side(agents) - MARGIN
    parts, left = [], count
    while left > 0:
        if agents <= 7:  # By the authors' rule, one crowded point rejects the whole draw.
            drawn = rng.uniform(low, high, (64 if count < 100 else 1024, agents, 2))
            drawn = drawn[~_crowded(drawn).any(-1)]
        # With more agents, that rule would reject nearly every draw. So only the crowded points are
        # drawn again.
        else:
            drawn = rng.uniform(low, high, (min(count, 64), agents, 2))
            crowded = _crowded(drawn)
            while (unsettled := crowded.any(-1)).any():
                drawn[crowded] = rng.uniform(low, high, (crowded.sum(), 2))
                crowded[unsettled] = _crowded(drawn[unsettled])
        parts.append(drawn)
        left -= len(drawn)
    return numbered(np.concatenate(parts)[:count])


def random_layouts(rng: np.random.Generator, count: int, agents: int) -> Array:
    """(count, 2, N, 2): for each task, its agents and then its targets."""
    return scatter(rng, 2 * count, agents).reshape(count, 2, agents, 2)
