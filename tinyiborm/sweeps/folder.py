"""What a sweep's folder already holds, and how new runs join it.

A run is known by its settings and its partners. Its folder's name is only a label.
"""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import tinyiborm
from tinyiborm.common import UserError
from tinyiborm.common.settings import flag
from tinyiborm.envs import find_kind
from tinyiborm.experiments.plans import TASK_OPTIONS, Plan
from tinyiborm.experiments.pools import POOLS, Pools, are_the_same, kept_pools
from tinyiborm.experiments.runs import CONFIG, Run
from tinyiborm.sweeps import migrations
from tinyiborm.sweeps.grid import Job, name_jobs
from tinyiborm.sweeps.tables import Result
from tinyiborm.sweeps.traits import Traits

RESULT, NOTES = "result.json", "sweep.json"  # The second holds what was swept, and the traits.


def runs_in(folder: Path) -> list[Run]:
    return [Run.open(path.parent) for path in sorted(folder.glob(f"*/{CONFIG}"))]


def _read(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def saved_result(folder: Path) -> Result | None:
    """None if the run has to be scored, as it has if another release's tests gave its result."""
    result = _read(folder / RESULT)
    return result if result.get("version") == tinyiborm.__version__ else None


def swept_names(run: Run) -> list[str]:
    """The settings that the run's command gave."""
    names = _read(run.folder / NOTES).get("swept") or migrations.swept_names(run)
    return [name for name in names if name in run.settings]


def refuse_overwriting(table: Path, header: str, *others: Path) -> None:
    """A report may replace an earlier one, which we know by its CSV's header, but nothing else."""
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
    """The first setting that sets a run apart from a plan, besides its seed and its partners."""
    planned = plan.settings | {"algo": plan.algo, "task": plan.own_task}
    for name, value in ({"algo": run.algo, "task": run.own_task} | run.settings).items():
        if name not in ("seed", *POOLS) and value != planned.get(name, value):
            return name
    return None


def _was_asked_alike(run: Run, job: Job) -> bool:
    """Whether the run's command gave the very settings that the job's gives."""
    given = {name: run.settings[name] for name in swept_names(run)} | {"seed": 0}
    same = run.algo == job.algo and given == job.settings | {"seed": 0}
    return same if (run.folder / NOTES).exists() else migrations.is_named_for(run, job)


class SweepFolder:
    def __init__(self, out: Path) -> None:
        if (out / CONFIG).exists():
            raise UserError(f"{out} is a run, not a sweep: choose another --out")
        self.runs = runs_in(out)
        arms = defaultdict(list)
        for run in self.runs:
            arms[repr((run.algo, run.own_task, run.settings | {"seed": 0}))].append(run)
        # For each arm, its runs and their partners.
        self.arms = [(runs, self._pools(runs[0])) for runs in arms.values()]

    @staticmethod
    def _pools(run: Run) -> Pools:
        return kept_pools(run, find_kind(str(run.settings.get("env", "navigation"))).scripts)

    def _gather(self, job: Job) -> None:
        """If the partners' folders have gone, a run that names them alike has copies."""
        try:
            job.plan.gather()
        except UserError:
            alike = [runs[0] for runs, _ in self.arms if _was_asked_alike(runs[0], job)]
            if not alike:
                raise
            job.plan.gather(alike[0])

    def _runs_of(self, job: Job) -> list[Run]:
        """The folder's runs of the job's arm."""
        found, ours = [], job.plan.gather()
        for runs, theirs in self.arms:
            others = [p for p in ours if not are_the_same(ours[p], theirs[p])]
            for pool in others:
                if runs[0].settings.get(pool) == job.plan.settings[pool]:
                    raise UserError(
                        f"{flag(pool)} {job.plan.settings[pool]} has changed since "
                        f"{runs[0].folder} was trained: rename them, or choose another --out"
                    )
            setting = _difference(runs[0], job.plan)
            if not setting and not others:
                found += runs
            elif setting and _was_asked_alike(runs[0], job) and _is_on_task(runs[0], job.plan):
                raise UserError(
                    f"{runs[0].folder} is a run with other settings ({setting}): "
                    "choose another --out"
                )
        return found

    def place(self, jobs: list[Job]) -> list[Job]:
        """The jobs as they will run, each with its folder's name. Equal jobs share one."""
        jobs = migrations.as_started(jobs, self.runs)
        self.found: dict[str, list[Run]] = {}  # for each arm of the jobs
        first: dict[str, Job] = {}
        for job in jobs:
            if job.arm not in first:
                self._gather(job)
                self.found[job.arm] = self._runs_of(job)
            arm = first.setdefault(job.arm, job).plan
            job.plan.pools, job.plan.start, job.plan.met = arm.pools, arm.start, arm.met
        name_jobs(jobs, taken=[run.folder.name for run in self.runs])
        for job in jobs:
            for run in self.found[job.arm]:
                if run.settings["seed"] == job.config.seed:
                    job.name = run.folder.name
        return jobs

    def refuse_other_tasks(self, jobs: list[Job]) -> None:
        plans = {repr(job.plan.kind): job.plan for job in jobs}.values()
        runs = [runs[0] for runs, _ in self.arms]
        if runs and not any(_is_on_task(run, plan) for run in runs for plan in plans):
            raise UserError(f"{runs[0].folder} is a run on another task: choose another --out")

    def refuse_edits(self, plan: Plan, traits: Traits) -> None:
        """Runs are only set side by side while their method and their task do what they did."""
        for run in self.runs:
            saved = _read(run.folder / NOTES)
            for old in migrations.OLD_TRAITS:
                saved = saved or migrations.current_traits(_read(run.folder / old))
            alike = {"method": run.algo == plan.algo, "task": _is_on_task(run, plan)}
            for owner in filter(alike.get, alike):
                then = saved.get(owner, {})
                # The broadest trait comes first, so the last that differs names the cause best.
                if changed := [n for n, v in traits[owner].items() if v != then.get(n, v)]:
                    raise UserError(
                        f"{changed[-1]} has changed since {run.folder} was trained: delete the "
                        "runs from before the change, or choose another --out"
                    )

    def others(self, jobs: list[Job]) -> list[Run]:
        """The finished runs that these jobs don't name: other seeds, and other arms."""
        names = {job.name for job in jobs}
        finished = (run for run in self.runs if (run.folder / RESULT).exists())
        return [r for r in finished if r.folder.name not in names and not migrations.is_retired(r)]

    def job_for(self, run: Run, jobs: list[Job]) -> Job:
        """A job that scores a finished run again."""
        of_its_arm = (job for job in jobs if run in self.found[job.arm])
        if job := next(of_its_arm, None):
            job = job.at_seed(run.settings["seed"])
        else:
            job = Job(Plan.of(run, jobs[0].plan.kind.handed), swept_names(run))
            job.plan.gather(run)
        job.name = run.folder.name
        return job


def task_of(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in TASK_OPTIONS}
