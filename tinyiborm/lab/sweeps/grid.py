"""The runs of a sweep: every combination of some settings, each with a folder name of its own."""

import pickle
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from itertools import product
from math import prod
from typing import Any, NamedTuple

from tinyiborm.adapters.factories import is_task, keywords
from tinyiborm.common import UserError
from tinyiborm.common.settings import as_pairs, as_typed, flag
from tinyiborm.lab.inputs import Inputs, load_inputs
from tinyiborm.lab.kinds import TASK_OPTIONS
from tinyiborm.lab.partners import is_same_partner
from tinyiborm.lab.plans import POOLS, Plan, UnusedSettings
from tinyiborm.lab.runs import Run
from tinyiborm.lab.sources import Hashes, hash_of_state
from tinyiborm.lab.sweeps.payload import pickled
from tinyiborm.methods import find_method

MAX_RUNS = 10_000
LONGEST_NAME = 64  # in characters. Windows allows only 260 characters for a whole path.
REPORTED = {"run", "status", "success_rate", "win_rate", "team_return", "mean_return"}


def as_words(name: str, value: Any) -> str:
    """A setting as folder names and labels show it."""
    return " ".join(as_pairs(keywords(value))) if name == "env_arg" else f"{name}={value}"


class Job:
    """One run of a sweep. Jobs that differ only in their seed form an arm (a configuration)."""

    inputs: Inputs  # `SweepFolder.place` loads these, since the folder may hold the only copies.

    def __init__(self, plan: Plan, given: Iterable[str]) -> None:
        self.algo, self.plan = plan.algo, plan
        self.config, in_force = self.plan.config, self.plan.settings
        self.settings = {name: in_force[name] for name in (*given, "seed")}
        self.name = ""  # the name of the run's folder, which `name_jobs` chooses
        self.made_from: Hashes = {}  # `_try_out` in jobs.py fills in these hashes.

    @property
    def arm(self) -> str:
        return repr((self.algo, sorted((self.settings | {"seed": 0}).items())))

    @property
    def digest(self) -> str:
        return sha256(self.arm.encode()).hexdigest()

    def words(self, settings: dict[str, Any]) -> str:
        """The method and these settings, in characters that are safe in a folder's name."""
        words = (as_words(*item) for item in sorted(settings.items()))
        return re.sub(r"[^\w.=+-]", "-", "_".join([self.algo, *filter(None, words)]))

    def at_seed(self, seed: int, plan: Plan | None = None) -> "Job":
        plan = plan or self.plan
        return Job(replace(plan, config=replace(plan.config, seed=seed)), self.settings)


def name_jobs(jobs: list[Job], taken: Iterable[str] = ()) -> None:
    """Choose the name of each job's folder.

    A name lists all the given settings. If that name is too long or not unique, it lists as many of
    the varying settings as fit, followed by a hash of all the settings.
    """
    values = defaultdict(set)
    # macOS ignores case in names.
    arms = defaultdict(set, {name.casefold(): {""} for name in taken})
    for job in jobs:
        job.name = job.words(job.settings)
        arms[job.name.casefold()].add(job.arm)
        for name, value in job.settings.items():
            values[name].add(value)
    for job in jobs:
        if len(job.name.encode()) > LONGEST_NAME or len(arms[job.name.casefold()]) > 1:
            varied = {k: v for k, v in job.settings.items() if k != "seed" and len(values[k]) > 1}
            end = f"_{job.digest[:8]}_seed={job.config.seed}"
            job.name = job.words(varied)[: LONGEST_NAME - len(end)] + end


class Alternatives(list[Any]):
    """Several pools of partners to sweep over. A plain list would be read as a single pool."""


def _values(name: str, axis: Any) -> list[Any]:
    """The values to sweep for one setting.

    A list usually means several values. But a pool of partners is itself a list, so several pools
    must be given as a list of lists.
    """
    if not isinstance(axis, Iterable) or isinstance(axis, str | dict):
        return [axis]
    values = list(axis)
    is_several = isinstance(axis, Alternatives) or any(isinstance(v, list | tuple) for v in values)
    one_pool = name in POOLS and not is_several
    return [values] if one_pool else values


def _job(algo: str, task: Any, task_state: str, given: dict[str, Any]) -> Job:
    """Make a job, and leave out any given setting that has no effect with the other settings."""
    try:
        return Job(replace(Plan.make(algo, task, **given), task_state=task_state), given)
    except UnusedSettings as unused:
        used = {name: value for name, value in given.items() if name not in unused.names}
        return _job(algo, task, task_state, used)


@contextmanager
def naming_method(algo: str) -> Iterator[None]:
    """Add the method's name to an error, since a sweep may have several methods."""
    try:
        yield
    except UserError as error:
        message = error.args[0].replace("this method", algo)
        raise UserError(message if algo in message.split()[:1] else f"{algo}: {message}") from error


def _have_same_partners(first: Job, second: Job) -> bool:
    ours, theirs = (sum(load_inputs(job.plan).pools.values(), []) for job in (first, second))
    return len(ours) == len(theirs) and all(map(is_same_partner, ours, theirs))


def grid(algo: str | Iterable[str] | None = None, task: Any = None, **axes: Any) -> list[Job]:
    """A job for each combination of settings.

    Each keyword gives one value or several. A method skips the settings that it doesn't have.
    """
    values = {name: _values(name, axis) for name, axis in axes.items()}
    if algo is None and (origin := next(filter(None, values.get("start_from", ())), None)):
        # As in `train`, the method is that of the earlier run.
        algo = Plan.of(Run.open(origin), task).algo
    algos = _values("algo", "iborm" if algo is None else algo)
    if not 1 <= (size := len(algos) * prod(map(len, values.values()))) <= MAX_RUNS:
        raise UserError(f"a sweep holds 1 to {MAX_RUNS:,} runs, not {size:,}")
    task_state = hash_of_state(task)
    if is_task(task):  # Checking a task steps it, so the sweep uses a copy of the user's object.
        task = pickle.loads(pickled(task))
    arms: dict[str, Job] = {}
    for name in algos:
        known = find_method(name).config_type.settings() | TASK_OPTIONS
        used = [axis for axis in values if axis in known and axis != "seed"]
        for axis in REPORTED.intersection(used):
            raise UserError(f"a report has a column {axis}, so {name}'s setting needs a new name")
        for combination in product(*(values[axis] for axis in used)):
            given = dict(zip(used, combination, strict=True))
            with naming_method(name):
                job = _job(name, task, task_state, given)
            other = arms.setdefault(job.arm, job)
            if job.plan.given_pools != other.plan.given_pools and not _have_same_partners(
                job, other
            ):
                raise UserError("two different partners have one name: rename one of them")
    for axis in values:
        if not any(axis in job.settings for job in arms.values()):
            raise UserError(f"none of {', '.join(algos)} uses {flag(axis)}")
    seeds = values.get("seed")
    jobs = [
        job.at_seed(seed)
        for job in arms.values()
        for seed in dict.fromkeys(seeds or [job.config.seed])
    ]
    name_jobs(jobs)
    return jobs


def refuse_unlike_tasks(jobs: list[Job]) -> None:
    """Refuse a sweep whose methods would each use a different default task."""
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


class Label(NamedTuple):
    """What distinguishes an arm from the others. Each dictionary maps a setting to its text."""

    algo: str
    task: dict[str, str]
    method: dict[str, str]


def label_arms(algos: list[str], settings: list[dict[str, Any]]) -> list[Label]:
    """Label runs with the settings that are needed to tell their arms apart.

    The task's options are tried first, and then the method's settings, each in the given order.
    """
    labels = [Label(algo, {}, {}) for algo in algos]
    names = dict.fromkeys(name for own in settings for name in own if name != "seed")
    for name in sorted(names, key=lambda name: name not in TASK_OPTIONS):
        of_task = name in TASK_OPTIONS
        having = [(x, own[name]) for x, own in zip(labels, settings, strict=True) if name in own]
        alike = [(repr(label.task if of_task else label), value) for label, value in having]
        if len(set(alike)) > len({so_far for so_far, _ in alike}):
            for label, value in having:
                (label.task if of_task else label.method)[name] = as_words(name, value)
    return labels
