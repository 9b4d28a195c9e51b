"""Reads navigation tasks from JSON. They may be one per line, indented, or in an array."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.navigation.layouts import MAX_AGENTS, MIN_AGENTS, numbered

MAX_TASKS, MAX_FILE_BYTES, MAX_COORDINATE = 100_000, 500_000_000, 1000
# If files were concatenated, each part may begin with a byte-order mark.
NOT_BLANK = re.compile(r"[^\s\ufeff]")


def _tasks(path: str | Path) -> Iterator[tuple[str, Any]]:
    """Each task in the file, as a pair of its place (for error messages) and its value."""
    data = Path(path).read_bytes()
    # Undecodable bytes are harmless, since only the numbers and the keys are read.
    text = data.decode(json.detect_encoding(data), "replace")
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := NOT_BLANK.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            why = f"{error.msg} at line {error.lineno}" if hasattr(error, "msg") else "too large"  # type: ignore[union-attr]
            raise UserError(f"{path}, line {line}: this is not a task in JSON ({why})") from error
        if isinstance(value, list):
            yield from ((f"line {line}, task {n}", task) for n, task in enumerate(value, 1))
        else:
            yield f"line {line}", value


def _points(task: Any, key: str) -> list[Any]:
    points = task.get(key) if isinstance(task, dict) else None
    if not isinstance(points, list):
        raise ValueError(f'expected an object with a list of "{key}"')
    if not MIN_AGENTS <= len(points) <= MAX_AGENTS:
        raise ValueError(f"a task has {MIN_AGENTS} to {MAX_AGENTS} {key}, not {len(points)}")
    for number, point in enumerate(points, 1):
        pair = isinstance(point, list) and len(point) == 2
        if not (pair and all(type(v) in (int, float) and abs(v) <= MAX_COORDINATE for v in point)):
            raise ValueError(f'point {number} of "{key}" must be [x, y], within ±{MAX_COORDINATE}')
    return points


def read_layouts(path: str | Path) -> Array:
    """(tasks, 2, N, 2), in the form that `random_layouts` gives."""
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    layouts: list[Array] = []
    for place, task in islice(_tasks(path), MAX_TASKS + 1):
        try:
            agents, targets = _points(task, "agents"), _points(task, "targets")
            if len(agents) != len(targets):
                raise ValueError(f"{len(agents)} agents but {len(targets)} targets")
            if layouts and len(agents) != (earlier := layouts[0].shape[1]):
                raise ValueError(f"{len(agents)} agents, but earlier tasks have {earlier}")
        except ValueError as error:
            raise UserError(f"{path}, {place}: {error}") from error
        layouts.append(np.array([agents, targets], np.float64))
    if not 1 <= len(layouts) <= MAX_TASKS:
        raise UserError(
            f"{path} must hold 1 to {MAX_TASKS:,} tasks, not {'more' if layouts else 0}"
        )
    return numbered(np.array(layouts))
