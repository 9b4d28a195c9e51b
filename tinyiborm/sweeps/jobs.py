"""Trains and scores many runs in parallel. Running it again does only what is left."""

import pickle
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from tinyiborm.common import UserError
from tinyiborm.common.files import locked, write_json
from tinyiborm.common.settings import checked
from tinyiborm.engine.process import cores
from tinyiborm.experiments.evaluation import evaluate
from tinyiborm.experiments.logbook import Interrupted
from tinyiborm.experiments.plans import Plan
from tinyiborm.experiments.runner import Diverged, carry_out
from tinyiborm.experiments.runs import CONFIG
from tinyiborm.sweeps import executors
from tinyiborm.sweeps.folder import RESULT as RESULT
from tinyiborm.sweeps.folder import Result as Result
from tinyiborm.sweeps.folder import claim_for_task, joining, saved_result
from tinyiborm.sweeps.grid import Job, naming_method
from tinyiborm.sweeps.parcels import Files, Parcel, pack, unpack, users_sources

ATTEMPTS = 3  # a killed process breaks the whole local pool, so its neighbours deserve another go

Work = Callable[[Job, Path], Result]

_one_run_at_a_time = threading.Lock()  # a Dask worker has threads, and autograd can't share them
_serving = threading.local()  # its `sweep` is the one whose stop this thread has to look out for


def _end_if_stopped(sweep: str) -> None:
    if sweep in executors.stopped:
        raise UserError("the sweep was stopped")


def train_and_score(job: Job, folder: Path, watch: Any = None, **scoring: Any) -> Result:
    """A run that diverges is scored on its last good round: failed seeds stay in."""

    def each_round(*progress: Any) -> None:
        if watch:
            watch(*progress)
        _end_if_stopped(getattr(_serving, "sweep", ""))

    status = "ok"
    try:
        carry_out(job.plan, folder, (folder / CONFIG).exists(), each_round)
    except Diverged:
        status = "diverged"
    scores = evaluate(folder, plan=job.plan, agents=job.settings.get("agents"), **scoring)
    kept = {name: value for name, value in scores.items() if not isinstance(value, list | dict)}
    kept["test_episodes"] = kept.pop("episodes")
    return {"status": status} | kept


def _failure(error: BaseException) -> Result:
    cause = str(error)
    if not isinstance(error, UserError):  # it may be a fault in the user's code, so say where
        last = traceback.extract_tb(error.__traceback__)[-1:]
        where = "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in last)
        cause = f"{type(error).__name__}: {error}{where}"
    return {"status": f"failed: {cause}"}


def _work(parcel: Parcel, sweep: str, place: Path | Files) -> tuple[Result, Files]:
    """In a worker. For one without our disk, the run folder travels there and back as bytes."""
    with _one_run_at_a_time, TemporaryDirectory() as scratch:
        if isinstance(place, Path):  # a local run hears of a stop by a signal, and saves itself
            folder = place
        else:
            folder, _serving.sweep = Path(scratch), sweep
            unpack(place, folder)
        try:
            _end_if_stopped(sweep)
            with parcel.opened() as (work, job):
                result = work(job, folder)
        except (Exception, SystemExit) as error:
            result = _failure(error)
        return result, pack(Path(scratch))


def _try_out(jobs: list[Job], tell: Callable[[Plan], None], sent: bool) -> None:
    """Build each method on each task once, so that a mismatch is refused before any run starts."""
    for job in {(job.algo, repr(job.plan.kind)): job for job in jobs}.values():
        with naming_method(job.algo):
            job.plan.kind.close(job.plan.build(fresh=False).task)
        if sent:
            pickle.dumps(Parcel(job, {}))
        tell(job.plan)


def _as_they_end(
    futures: dict[Future[Any], str], check: Callable[[], None]
) -> Iterator[tuple[str, Future[Any]]]:
    while futures:
        ended = wait(futures, 1, FIRST_COMPLETED).done
        if not ended or any(future.cancelled() for future in ended):
            check()
        yield from ((futures.pop(future), future) for future in ended)


def _row(job: Job, result: Result) -> Result:
    settings = job.plan.settings
    about = {"run": job.name, "algo": job.algo, **job.settings, "env": job.plan.kind.env}
    about |= {"hindsight": settings["hindsight"]} if "hindsight" in settings else {}
    for unit in ("games", "episodes", "steps"):
        about |= {"trained_for": f"{settings[unit]} {unit}"} if settings.get(unit) else {}
    if "mean_return" in result and not result.keys() & {"team_return", "success_rate"}:
        result = result | {"team_return": result["mean_return"]}  # format 1 had only teams of one
    return about | result | about  # first in order, and not to be overwritten


def _rows(jobs: list[Job], results: dict[str, Result]) -> list[Result]:
    """Some tasks mention success only when it comes: a run that never heard of it scored 0."""
    rows = [(repr(job.plan.kind), _row(job, results[job.name])) for job in jobs]
    winnable = {task for task, row in rows if "success_rate" in row}
    for task, row in rows:
        if task in winnable and "team_return" in row:
            row.setdefault("success_rate", 0.0)
    return [row for _, row in rows]


def run_jobs(
    jobs: list[Job],
    out: str | Path,
    processes: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    work: Work = train_and_score,
    watch: Callable[[int, int], None] = lambda done, total: None,
    tell: Callable[[Plan], None] = lambda plan: None,
) -> list[Result]:
    """One result for each job, in order. A job that fails has the cause as its status."""
    out, sweep, local = Path(out), uuid4().hex, not (scheduler or executor)
    if sum(where is not None for where in (processes, scheduler, executor)) > 1:
        raise UserError("runs go to one place: give one of --jobs, --scheduler and executor=")
    processes = checked("jobs", cores() if processes is None else processes, int, 1, 1024)
    jobs = joining(jobs, out)
    _try_out([job for job in jobs if not saved_result(out / job.name)], tell, not executor)
    out.mkdir(parents=True, exist_ok=True)

    with locked(out):
        if jobs and jobs[0].plan.own_task:
            claim_for_task(jobs[0].plan, out)
        results = {job.name: result for job in jobs if (result := saved_result(out / job.name))}
        sources = {} if local else users_sources()
        watch(len(results), len(jobs))
        for attempt in range(1, ATTEMPTS + 1):
            if not (left := {job.name: job for job in jobs if job.name not in results}):
                break
            with executors.open_pool(sweep, processes, scheduler, executor) as (submit, check):
                futures = {}
                for name, job in left.items():
                    place = out / name if local else pack(out / name)
                    futures[submit(_work, Parcel((work, job), sources), sweep, place)] = name
                for name, future in _as_they_end(futures, check):
                    error = UserError("dropped") if future.cancelled() else future.exception()
                    killed = isinstance(error, BrokenExecutor | Interrupted)
                    if killed and local and attempt < ATTEMPTS:
                        continue
                    results[name], files = (_failure(error), {}) if error else future.result()
                    unpack(files, out / name)
                    if not results[name]["status"].startswith("failed"):
                        write_json(out / name / RESULT, results[name])
                    watch(len(results), len(jobs))
    return _rows(jobs, results)
