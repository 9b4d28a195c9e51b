"""What a sweep's folder already holds, and how new runs join it.

A run is identified by its settings and its partners. Its folder's name is only a label.
An arm is one configuration: a group of runs that differ only in their seed.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tinyiborm.common import UserError
from tinyiborm.common.files import write_json
from tinyiborm.lab import migrations
from tinyiborm.lab.inputs import Inputs, load_inputs
from tinyiborm.lab.kinds import TASK_OPTIONS, find_kind
from tinyiborm.lab.plans import POOLS, Plan
from tinyiborm.lab.pools import are_the_same, kept_pools
from tinyiborm.lab.provenance import changes, unrecorded
from tinyiborm.lab.runs import CHECKPOINT, CONFIG, FORMAT, Run
from tinyiborm.lab.sources import Hashes, short_hash
from tinyiborm.lab.sweeps.grid import Job, name_jobs, refuse_unlike_tasks
from tinyiborm.lab.sweeps.tables import Result
from tinyiborm.version import __version__

# A sweep adds two files to each run: its scores, and notes on which settings were swept and which
# changes of code the user has accepted.
RESULT, NOTES = "result.json", "sweep.json"


def runs_in(folder: Path) -> list[Run]:
    return [Run.open(path.parent) for path in sorted(folder.glob(f"*/{CONFIG}"))]


def _read(path: Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty dictionary if the file is missing or damaged."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def saved_result(folder: Path) -> Result | None:
    """A run's saved scores. None if it has none, or if another release of tinyiborm scored it."""
    result = _read(folder / RESULT)
    return result if result.get("version") == __version__ else None


def swept_names(run: Run) -> list[str]:
    """The names of the settings that were given to the sweep that made this run."""
    names = _read(run.folder / NOTES).get("swept") or migrations.swept_names(run)
    return [name for name in names if name in run.settings]


class Version(NamedTuple):
    accepted: Sequence[str] = ()  # the changes that the user accepted with --accept-changes
    # The hashes of the run's code. None if they are unknown, or if the code changed during
    # training.
    made_from: Hashes | None = None
    format: int | None = None  # the folder's format, which shows which release started the run


def version_of(folder: Path) -> Version:
    notes, config = _read(folder / NOTES), _read(folder / CONFIG)
    made_from = None if notes.get("mixed") else config.get("made_from")
    return Version([*notes.get("accepted", ())], made_from, config.get("format"))


def refuse_overwriting(table: Path, header: str, *others: Path) -> None:
    """Refuse to overwrite any file but an earlier report, which its CSV header identifies."""
    if not (table.is_file() and table.read_bytes().startswith(header.encode())):
        for path in filter(Path.exists, (table, *others)):
            raise UserError(f"the report would overwrite {path}: move it, or choose another --out")


def _is_on_task(run: Run, plan: Plan) -> bool:
    options = plan.kind.values()
    recorded = {name: value for name, value in run.settings.items() if name in options}
    if not run.own_task:
        recorded.setdefault("env", "navigation")
    return run.own_task == plan.own_task and recorded.items() <= options.items()


def _difference(run: Run, plan: Plan) -> str | None:
    """The first setting in which a run differs from a plan, apart from seed and partners."""
    planned = plan.settings | {"algo": plan.algo, "task": plan.own_task}
    settings = run.settings_for(type(plan.config))
    for name, value in ({"algo": run.algo, "task": run.own_task} | settings).items():
        if name not in ("seed", *POOLS) and value != planned.get(name, value):
            return name
    return None


def _was_given_same_settings(run: Run, job: Job) -> bool:
    """Whether the sweep that made the run was given the same settings as the job, seeds aside."""
    given = {name: run.settings[name] for name in swept_names(run)} | {"seed": 0}
    same = run.algo == job.algo and given == job.settings | {"seed": 0}
    return same if "swept" in _read(run.folder / NOTES) else migrations.is_named_for(run, job)


def _can_resume(run: Run, job: Job) -> bool:
    """Whether the job may take over the plan of this run from an older release.

    The job must have the run's method and task, because those names in a folder could refer to any
    code.
    """
    asked = {name: value for name, value in job.settings.items() if name not in ("seed", *POOLS)}
    return (
        _was_given_same_settings(run, job)
        and (run.algo, run.own_task) == (job.algo, job.plan.own_task)
        and (run.own_task or run.env == job.plan.kind.env)
        and asked.items() <= run.settings.items()
    )


def _recorded_plan(run: Run, ours: Plan, given_pools: dict[str, Any]) -> Plan:
    """A run's recorded plan, completed with the user's objects, which a folder can't store."""
    plan = Plan.of(run, ours.kind.user_task)
    return replace(plan, given_pools=given_pools, task_state=ours.task_state)


def _removed_files(then: Hashes, now: Hashes) -> list[str]:
    """The source files that a run recorded, and that are no longer used under any name."""
    return [k for k in then if k.endswith(".py") and k not in now and then[k] not in now.values()]


class SweepFolder:
    def __init__(self, out: Path) -> None:
        if (out / CONFIG).exists():
            raise UserError(f"{out} is a run, not a sweep: choose another --out")
        self.out, self.runs = out, runs_in(out)
        arms = defaultdict(list)
        for run in self.runs:
            arms[repr((run.algo, run.own_task, run.settings | {"seed": 0}))].append(run)
        # Each entry holds the runs of one arm, and the pools of partners that those runs saved.
        self.arms = [
            (runs, kept_pools(runs[0], find_kind(runs[0].env).scripts)) for runs in arms.values()
        ]

    def _as_started(self, jobs: list[Job]) -> list[Job]:
        """Give each job the settings that its arm was started with, since defaults may change."""
        plans, kinds = {}, {}
        earlier = [run for run in self.runs if run.format != FORMAT]
        for job in {job.arm: job for job in jobs}.values():
            for run in (run for run in earlier if _can_resume(run, job)):
                plans[job.arm] = _recorded_plan(run, job.plan, job.plan.given_pools)
                kinds[repr(job.plan.kind)] = plans[job.arm].kind

        def plan(job: Job) -> Plan:
            kind = kinds.get(repr(job.plan.kind), job.plan.kind)
            return plans.get(job.arm, replace(job.plan, kind=kind))

        return [job.at_seed(job.config.seed, plan(job)) for job in jobs] if plans else jobs

    def _load_inputs(self, job: Job) -> Inputs:
        """Load a job's inputs. If its partners' folders are gone, use an earlier run's copies."""
        try:
            return load_inputs(job.plan)
        except UserError:
            alike = [runs[0] for runs, _ in self.arms if _was_given_same_settings(runs[0], job)]
            if not alike:
                raise
            return load_inputs(job.plan, alike[0])

    def _runs_of(self, job: Job) -> list[Run]:
        """The runs in this folder that belong to the job's arm."""
        found, ours = [], job.inputs.pools
        for runs, theirs in self.arms:
            # A pool whose partners changed but kept their names still belongs to the arm.
            # `changed_runs` reports that change.
            renamed = [p for p in ours if runs[0].settings.get(p, "") != job.plan.settings[p]]
            others = [p for p in renamed if not are_the_same(ours[p], theirs[p])]
            setting = _difference(runs[0], job.plan)
            if not setting and not others:
                found += runs
            elif (
                setting
                and _was_given_same_settings(runs[0], job)
                and _is_on_task(runs[0], job.plan)
            ):
                raise UserError(
                    f"{runs[0].folder} is a run with other settings ({setting}): "
                    "choose another --out"
                )
        return found

    def place(self, jobs: list[Job]) -> list[Job]:
        """Give each job its inputs and its folder's name. Equal jobs get the same folder."""
        jobs = self._as_started(jobs)
        self.found: dict[str, list[Run]] = {}  # the existing runs of each job's arm
        inputs: dict[str, Inputs] = {}  # All the seeds of an arm share their inputs.
        for job in jobs:
            job.inputs = inputs[job.arm] = inputs.get(job.arm) or self._load_inputs(job)
            if job.arm not in self.found:
                self.found[job.arm] = self._runs_of(job)
        name_jobs(jobs, taken=[run.folder.name for run in self.runs])
        for job in jobs:
            for run in self.found[job.arm]:
                if run.settings["seed"] == job.config.seed:
                    job.name = run.folder.name
            has_weights = (self.out / job.name / CHECKPOINT).exists()
            if job.config.start_from and not (job.inputs.start or has_weights):
                raise UserError(f"no run at {job.config.start_from}, which --start-from names")
        return jobs

    def refuse_unlike_tasks(self, jobs: list[Job]) -> None:
        """Refuse jobs on different default tasks, unless an old sweep in this folder had those."""
        excused = {run.algo for run in self.runs if migrations.kept_default_task(run)}
        if any(job.algo not in excused for job in jobs):
            refuse_unlike_tasks(jobs)

    def refuse_other_tasks(self, jobs: list[Job]) -> None:
        plans = {repr(job.plan.kind): job.plan for job in jobs}.values()
        runs = [runs[0] for runs, _ in self.arms]
        if runs and not any(_is_on_task(run, plan) for run in runs for plan in plans):
            raise UserError(f"{runs[0].folder} is a run on another task: choose another --out")

    def changed_runs(self, jobs: list[Job]) -> dict[Path, Hashes]:
        """For each run whose code or inputs differ from those of the jobs, the new hashes."""
        everything = {k: v for job in jobs for k, v in job.made_from.items()}
        by_folder, found = {job.name: job.made_from for job in jobs}, {}
        for runs, pools in self.arms:
            # If no job belongs to this arm, its hashes are compared with those of all the jobs.
            own = next(filter(None, (by_folder.get(run.folder.name) for run in runs)), None)
            now = own or everything
            for run in runs:
                then = run.made_from
                if then is None:
                    then = unrecorded(run, pools, own)
                new = {name: now[name] for name in changes(then, now)}
                if own and (gone := _removed_files(then, own)):
                    new |= dict.fromkeys(gone, short_hash(own))
                accepted = _read(run.folder / NOTES).get("accepted", {})
                if any(not value or accepted.get(name) != value for name, value in new.items()):
                    found[run.folder] = new
        return found

    def settle_changes(self, jobs: list[Job], accept: bool) -> None:
        """Refuse to reuse runs whose code has changed. If `accept` is true, record the changes."""
        for folder, new in self.changed_runs(jobs).items():
            if not accept:
                recorded = Run.open(folder).made_from
                unchecked = recorded is None or not any(new.values())
                verb = "can't be checked for changes" if unchecked else "changed"
                raise UserError(
                    f"{', '.join(new)} {verb} since {folder} was trained. Add --accept-changes "
                    "to keep this folder's runs, or choose another --out"
                )
            notes = _read(folder / NOTES)
            notes["accepted"] = notes.get("accepted", {}) | new
            notes["mixed"] = notes.get("mixed") or not (folder / RESULT).exists()
            write_json(folder / NOTES, notes)

    def others(self, jobs: list[Job]) -> list[Run]:
        """The finished runs that these jobs don't name: other seeds, and other arms."""
        names = {job.name for job in jobs}
        finished = (run for run in self.runs if (run.folder / RESULT).exists())
        return [r for r in finished if r.folder.name not in names and not migrations.is_retired(r)]

    def job_for(self, run: Run, jobs: list[Job]) -> Job:
        """A job that scores a finished run again."""
        of_its_arm = (job for job in jobs if run in self.found[job.arm])
        if sibling := next(of_its_arm, None):
            job = sibling.at_seed(run.settings["seed"])
            job.inputs = sibling.inputs
        else:
            job = Job(_recorded_plan(run, jobs[0].plan, {}), swept_names(run))
            job.inputs = load_inputs(job.plan, run)
        job.name = run.folder.name
        return job


def task_of(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in TASK_OPTIONS}
