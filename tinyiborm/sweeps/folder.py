"""What a sweep's folder already holds, and whether new runs may join it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import tinyiborm
from tinyiborm.common import UserError
from tinyiborm.experiments.runs import CONFIG, Run
from tinyiborm.sweeps import migrations
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.tables import Result
from tinyiborm.sweeps.traits import Traits

RESULT, TRAITS = "result.json", "traits.json"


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


def refuse_overwriting(table: Path, header: str, *others: Path) -> None:
    """A report may replace an earlier one, which we know by its CSV's header, but nothing else."""
    if not (table.is_file() and table.read_bytes().startswith(header.encode())):
        for path in filter(Path.exists, (table, *others)):
            raise UserError(f"the report would overwrite {path}: move it, or choose another --out")


def _matched(jobs: list[Job], runs: list[Run]) -> list[tuple[Run, Job]]:
    """The runs whose names belong to the jobs' arms, each with a job of its arm."""
    arms = {job.arm: job for job in jobs}.values()
    seeds = {seed for run in runs if isinstance(seed := run.settings.get("seed"), int)}
    known = {(job.name_at(seed), seed): job for job in arms for seed in seeds}
    found = ((run, known.get((run.folder.name, run.settings.get("seed", -1)))) for run in runs)
    return [(run, job) for run, job in found if job]


def with_other_seeds(jobs: list[Job], out: Path) -> list[Job]:
    """The jobs, and their arms' finished runs. A run of any other arm is refused."""
    runs = runs_in(out)
    arms = {run.folder: job for run, job in _matched(jobs, runs)}
    everything = {job.name: job for job in jobs}
    for run in runs:
        if run.folder in arms and (run.folder / RESULT).exists():
            everything.setdefault(run.folder.name, arms[run.folder].at_seed(run.settings["seed"]))
        elif run.folder not in arms and not migrations.is_retired(run):
            raise UserError(f"{run.folder} is a run with other settings: choose another --out")
    return list(everything.values())


def joining(jobs: list[Job], out: Path) -> list[Job]:
    """The jobs as they will run. They are refused if their arms' runs have other settings."""
    if (out / CONFIG).exists():
        raise UserError(f"{out} is a run, not a sweep: choose another --out")
    runs = runs_in(out)
    jobs = migrations.as_started(jobs, _matched(jobs, runs))
    for run, job in _matched(jobs, runs):
        planned = job.plan.settings | {"seed": run.settings["seed"]}
        planned |= {"algo": job.algo, "task": job.plan.own_task}
        for name, value in ({"algo": run.algo, "task": run.own_task} | run.settings).items():
            if value != planned.get(name, value):
                raise UserError(
                    f"{run.folder} is a run with other settings ({name}): choose another --out"
                )
    return jobs


def refuse_edits(folder: Path, traits: Traits) -> None:
    """A run that has started is only kept while its method and its task do what they did."""
    if (folder / CONFIG).exists():
        saved = _read(folder / TRAITS) or _read(folder.parent / migrations.OLD_TRAITS)
        for name in (name for name in traits if traits[name] != saved.get(name, traits[name])):
            raise UserError(
                f"{name} has changed since {folder} was trained: delete the runs from before "
                "the change, or choose another --out"
            )
