"""Where agents and targets start: drawn at random, or read from a task file."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError

MIN_AGENTS, MAX_AGENTS = 2, 50
MAX_TASKS, MAX_FILE_BYTES, MAX_COORDINATE = 100_000, 500_000_000, 1000
MARGIN, SPACING = 0.5, 3.0


def arena_side(agents: int) -> float:
    """Past the paper's seven agents, the arena grows to keep their density."""
    return 15 * math.sqrt(max(agents, 7) / 7)


def numbered(points: Array) -> Array:
    """(..., N, 2) points by ascending x, ties by y."""
    order = np.lexsort((points[..., 1], points[..., 0]))
    return np.take_along_axis(points, order[..., None], axis=-2)


def distances(points: Array, others: Array) -> Array:
    """(E, N, 2) and (E, M, 2) -> (E, N, M)."""
    x, y = (points[:, :, None, axis] - others[:, None, :, axis] for axis in (0, 1))
    return np.sqrt(x * x + y * y)


def _crowded(points: Array) -> Array:
    """(E, N): whether each point is too close to an earlier one."""
    earlier = np.tri(points.shape[1], k=-1, dtype=bool)
    return ((distances(points, points) <= SPACING) & earlier).any(-1)


def scatter(rng: np.random.Generator, count: int, agents: int) -> Array:
    """(count, N, 2) well-spaced points, numbered."""
    low, high = MARGIN, arena_side(agents) - MARGIN
    points = np.empty((0, agents, 2))
    while len(points) < count:
        if agents <= 7:  # the authors' rule: one crowded point rejects the whole draw
            drawn = rng.uniform(low, high, (64, agents, 2))
            drawn = drawn[~_crowded(drawn).any(-1)]
        else:  # that rule would hardly ever end, so redraw the crowded points alone
            drawn = rng.uniform(low, high, (min(count, 64), agents, 2))
            while (crowded := _crowded(drawn)).any():
                drawn[crowded] = rng.uniform(low, high, (crowded.sum(), 2))
        points = np.concatenate([points, drawn])
    return numbered(points[:count])


def random_layouts(rng: np.random.Generator, count: int, agents: int) -> Array:
    """(count, 2, N, 2): for each task, its agents and then its targets."""
    return scatter(rng, 2 * count, agents).reshape(count, 2, agents, 2)


def _points(task: Any, key: str) -> Array:
    points = task.get(key) if isinstance(task, dict) else None
    if not isinstance(points, list):
        raise ValueError(f'expected an object with a list of "{key}"')
    if not MIN_AGENTS <= len(points) <= MAX_AGENTS:
        raise ValueError(f"a task has {MIN_AGENTS} to {MAX_AGENTS} {key}, not {len(points)}")
    for number, point in enumerate(points, 1):
        pair = isinstance(point, list) and len(point) == 2
        if not (pair and all(type(v) in (int, float) and abs(v) <= MAX_COORDINATE for v in point)):
            raise ValueError(f'point {number} of "{key}" must be [x, y], within ±{MAX_COORDINATE}')
    return numbered(np.array(points, np.float64))


def read_layouts(path: str | Path) -> Array:
    """A JSON Lines task file, in the shape of `random_layouts`."""
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = [(number, line) for number, line in enumerate(file, 1) if line.strip()]
    if not 1 <= len(lines) <= MAX_TASKS:
        raise UserError(f"{path} must hold 1 to {MAX_TASKS:,} tasks, not {len(lines):,}")
    layouts: list[Array] = []
    for number, line in lines:
        try:
            task = json.loads(line)
            agents, targets = _points(task, "agents"), _points(task, "targets")
            if len(agents) != len(targets):
                raise ValueError(f"{len(agents)} agents but {len(targets)} targets")
            if layouts and len(agents) != len(layouts[0][0]):
                raise ValueError(
                    f"{len(agents)} agents, but earlier tasks have {len(layouts[0][0])}"
                )
        except (json.JSONDecodeError, RecursionError) as error:
            raise UserError(f"{path}, line {number}: not one JSON object in UTF-8") from error
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from error
        layouts.append(np.array([agents, targets]))
    return np.array(layouts)
