"""The runs of a sweep: every combination of some settings, each with a folder name of its own."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from tinyiborm.common import UserError
from tinyiborm.common.settings import flag
from tinyiborm.experiments.plans import TASK_OPTIONS, Plan
from tinyiborm.methods import find_method

MAX_RUNS = 10_000


@dataclass
class Job:
    algo: str
    settings: dict[str, Any]  # those that were asked for, the seed among them
    task: Any = None

    def __post_init__(self) -> None:
        self.plan = Plan.make(self.algo, self.task, **self.settings)
        self.config = self.plan.config
        self.settings = {name: self.plan.settings[name] for name in (*self.settings, "seed")}

    @property
    def name(self) -> str:
        parts = [self.algo, *(f"{name}={value}" for name, value in sorted(self.settings.items()))]
        return re.sub(r"[^\w.=+-]", "-", "_".join(parts))


def grid(algo: str | Iterable[str] = "iborm", task: Any = None, **axes: Any) -> list[Job]:
    """Each axis is a value or a list of values. A method skips the axes that it has no use for."""
    algos = [algo] if isinstance(algo, str) else list(algo)
    values = {k: v if isinstance(v, list | tuple | range) else [v] for k, v in axes.items()}
    if not 1 <= (size := len(algos) * prod(map(len, values.values()))) <= MAX_RUNS:
        raise UserError(f"a sweep holds 1 to {MAX_RUNS:,} runs, not {size:,}")
    jobs = {}
    for name in algos:
        known = find_method(name).config_type.settings() | TASK_OPTIONS
        used = [axis for axis in values if axis in known]
        for combination in product(*(values[axis] for axis in used)):
            job = Job(name, dict(zip(used, combination, strict=True)), task)
            jobs[job.name] = job
    for axis in values:
        if not any(axis in job.settings for job in jobs.values()):
            raise UserError(f"none of {', '.join(algos)} uses {flag(axis)}")
    return list(jobs.values())
