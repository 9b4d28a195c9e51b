"""The runs of a sweep: every combination of some settings, each with a folder name of its own."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from hashlib import sha256
from itertools import product
from math import prod
from typing import Any

from tinyiborm.common import UserError
from tinyiborm.common.settings import as_typed, flag
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.outside.recipes import keywords, literal
from tinyiborm.experiments.plans import TASK_OPTIONS, Plan
from tinyiborm.methods import find_method

MAX_RUNS = 10_000
LONGEST_NAME = 255  # bytes, on the usual file systems
REPORTED = {"run", "status", "success_rate", "win_rate", "team_return", "mean_return"}


def as_words(name: str, value: Any) -> str:
    """A setting as folder names and labels show it."""
    if name != "env_arg":
        return f"{name}={value}"
    return " ".join(  # quotes stay where they matter, as in N='3'
        f"{keyword}={given if literal(str(given)) == given else repr(given)}"
        for keyword, given in keywords(value).items()
    )


class Job:
    """One run. Jobs that differ only in their seed make up an arm."""

    def __init__(
        self, algo: str, settings: dict[str, Any], task: Any = None, plan: Plan | None = None
    ) -> None:
        self.algo, self.plan = algo, plan or Plan.make(algo, task, **settings)
        self.config, in_force = self.plan.config, self.plan.settings
        self.settings = {name: in_force[name] for name in (*settings, "seed")}  # those asked for
        self.lookalike = False  # whether its plain name is another arm's too

    @property
    def arm(self) -> str:
        return repr((self.algo, sorted((self.settings | {"seed": 0}).items())))

    @property
    def name(self) -> str:
        return self.name_at(self.config.seed)

    def name_at(self, seed: int) -> str:
        """The folder of this arm's run with that seed."""
        words = [as_words(*item) for item in sorted((self.settings | {"seed": seed}).items())]
        name = re.sub(r"[^\w.=+-]", "-", "_".join([self.algo, *filter(None, words)]))
        if self.lookalike or len(name.encode()) > LONGEST_NAME:
            digest = sha256(self.arm.encode()).hexdigest()[:10]
            return f"{name[:50].partition('_seed=')[0]}_{digest}_seed={seed}"
        return name

    def at_seed(self, seed: int, plan: Plan | None = None) -> "Job":
        plan = plan or self.plan
        plan = replace(plan, config=replace(plan.config, seed=seed))
        other = Job(self.algo, self.settings, plan=plan)
        other.lookalike = self.lookalike
        return other


def _values(axis: Any) -> list[Any]:
    several = isinstance(axis, Iterable) and not isinstance(axis, str | dict)
    return list(axis) if several else [axis]


def own_copy(thing: Any) -> Any:
    """Of a user's task, or of a plan that holds one: no run may see what another did to it."""
    try:
        return deepcopy(thing)
    except Exception as error:
        raise UserError(
            f"a sweep gives each run a copy of the task, and this one can't be copied ({error}): "
            "name its class instead, as env='module:Class'"
        ) from error


@contextmanager
def naming_method(algo: str) -> Iterator[None]:
    """Among several methods, a refusal has to say whose it is."""
    try:
        yield
    except UserError as error:
        raise UserError(str(error).replace("this method", algo)) from error


def grid(algo: str | Iterable[str] = "iborm", task: Any = None, **axes: Any) -> list[Job]:
    """Each axis is a value or several. A method skips settings that it lacks, but no task's."""
    algos, values = _values(algo), {name: _values(axis) for name, axis in axes.items()}
    if not 1 <= (size := len(algos) * prod(map(len, values.values()))) <= MAX_RUNS:
        raise UserError(f"a sweep holds 1 to {MAX_RUNS:,} runs, not {size:,}")
    task, arms = own_copy(task), {}
    kinds: dict[str, Kind] = {}  # shared, since finding a task's defaults may take building it
    for name in algos:
        known = find_method(name).config_type.settings() | TASK_OPTIONS
        used = [axis for axis in values if axis in known and axis != "seed"]
        for axis in REPORTED.intersection(used):
            raise UserError(f"a report has a column {axis}, so {name}'s setting needs a new name")
        for combination in product(*(values[axis] for axis in used)):
            given = dict(zip(used, combination, strict=True))
            plan = Plan.exact(name, task, given)
            plan.kind = kinds.setdefault(repr(plan.kind), plan.kind)
            with naming_method(name):
                job = Job(name, given, plan=plan.suited(given))
            arms[job.arm] = job
    for axis in values:
        if not any(axis in job.settings for job in arms.values()):
            raise UserError(f"none of {', '.join(algos)} uses {flag(axis)}")
    sharing = Counter(job.name.casefold() for job in arms.values())  # as macOS compares names
    for job in arms.values():
        job.lookalike = sharing[job.name.casefold()] > 1
    jobs = (
        job.at_seed(seed) for job in arms.values() for seed in values.get("seed", [job.config.seed])
    )
    return list({job.name: job for job in jobs}.values())


def refuse_unlike_tasks(jobs: list[Job]) -> None:
    """Methods have default tasks of their own, and a comparison needs one task for all."""
    first: dict[str, Job] = {}
    for job in jobs:
        asked = {name: value for name, value in job.settings.items() if name in TASK_OPTIONS}
        other = first.setdefault(repr(asked), job)
        ours, theirs = job.plan.kind.values(), other.plan.kind.values()
        for name in (name for name in ours if ours[name] != theirs.get(name)):
            raise UserError(
                f"{other.algo} would run with {as_typed(name, theirs[name])}, and {job.algo} with "
                f"{as_typed(name, ours[name])}: give one {flag(name)} for both"
            )
