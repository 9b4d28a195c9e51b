"""Trains and scores many runs in parallel. A repeated sweep does only the work that is left."""

import pickle
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from tinyiborm.common import UserError
from tinyiborm.common.files import locked, write_json
from tinyiborm.common.settings import checked
from tinyiborm.engine.process import cores
from tinyiborm.lab.building import build
from tinyiborm.lab.evaluation import evaluate
from tinyiborm.lab.inputs import refuse_unopenable
from tinyiborm.lab.logbook import Interrupted
from tinyiborm.lab.plans import POOLS
from tinyiborm.lab.progress import Progress
from tinyiborm.lab.provenance import made_from
from tinyiborm.lab.runner import Diverged, carry_out
from tinyiborm.lab.runs import CONFIG
from tinyiborm.lab.sweeps import executors
from tinyiborm.lab.sweeps.folder import NOTES, RESULT, SweepFolder, saved_result
from tinyiborm.lab.sweeps.grid import Job, naming_method
from tinyiborm.lab.sweeps.payload import Files, importable, pack, pickled, unpack, users_sources
from tinyiborm.lab.sweeps.summaries import Record, flat_scores, result_rows
from tinyiborm.lab.sweeps.tables import Result
from tinyiborm.version import __version__

ATTEMPTS = 3  # One killed process breaks the whole local pool, so the pool's runs are retried.

Work = Callable[[Job, Path], Result]

_one_run_at_a_time = threading.Lock()  # A worker may have threads, but autograd isn't thread-safe.
_serving = threading.local()  # `_serving.sweep` is the id of the sweep that this thread works for.


def _end_if_stopped(sweep: str) -> None:
    if sweep in executors.stopped:
        raise UserError("the sweep was stopped")


def train_and_score(job: Job, folder: Path, **scoring: Any) -> Result:
    """Train a job's run, and evaluate it.

    A run that diverges is scored at its last good checkpoint, so that the report includes bad
    seeds.
    """
    status, sweep = "ok", getattr(_serving, "sweep", "")
    try:
        resume = (folder / CONFIG).exists()
        carry_out(
            job.plan,
            job.inputs,
            folder,
            resume,
            lambda *_: _end_if_stopped(sweep),
            hashes=job.made_from,
        )
    except Diverged:
        status = "diverged"
    scoring.setdefault("partners", job.inputs.test_partners or None)
    scores = evaluate(folder, plan=job.plan, agents=job.settings.get("agents"), **scoring)
    return {"status": status} | flat_scores(scores)


def _failure(error: BaseException) -> Result:
    cause = str(error)
    if not isinstance(error, UserError):  # The fault may be in the user's code, so say where it is.
        last = traceback.extract_tb(error.__traceback__)[-1:]
        where = "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in last)
        cause = f"{type(error).__name__}: {error}{where}"
    return {"status": f"failed: {cause}"}


def _work(
    payload: bytes, sources: Files, version: str, sweep: str, place: Path | Files
) -> tuple[Result, Files]:
    """Do one job in a worker. Return the result, and any files that have to be sent back.

    For a local worker, `place` is the run's folder. Any other worker may not share our disk. It
    gets the folder's files as `place`, and trains in a temporary folder.
    """
    with _one_run_at_a_time, TemporaryDirectory() as scratch:
        if isinstance(place, Path):  # A local run is stopped by a signal, and then saves itself.
            folder = place
        else:
            folder, _serving.sweep = Path(scratch), sweep
            unpack(place, folder)
        try:
            _end_if_stopped(sweep)
            if version != __version__:
                raise UserError(f"a worker has tinyiborm {__version__}, not {version}")
            with importable(sources):
                work, job = pickle.loads(payload)
                result = work(job, folder) | {"version": version}
        except (Exception, SystemExit) as error:
            result = _failure(error)
        return result, pack(Path(scratch))


def _try_out(jobs: list[Job], out: Path, tell: Callable[[str], None]) -> None:
    """Build each method on each task, so that a mismatch is refused before any run starts.

    Building also gives the hashes of the user's code, which are stored in each job's `made_from`.
    """
    tried = {}
    for job in jobs:
        pools = (job.plan.settings.get(name) for name in (*POOLS, "start_from", "seat"))
        if (pair := (job.algo, repr(job.plan.kind), *pools)) not in tried:
            # Building steps the task, so it works on a copy. Every run then starts from the same
            # state.
            plan, inputs = pickle.loads(pickled((job.plan, job.inputs)))
            with naming_method(job.algo):
                refuse_unopenable(plan, inputs, out)
                method = build(plan, inputs, fresh=not (out / job.name / CONFIG).exists())
            tried[pair] = made_from(plan, inputs, method.task)
            plan.kind.close(method.task)
            if caveat := plan.config.caveat(plan.kind):
                tell(f"Warning, for {plan.algo}: {caveat}")
        job.made_from = tried[pair]


def _as_completed(
    futures: dict[Future[Any], str], check: Callable[[], None]
) -> Iterator[tuple[str, Future[Any]]]:
    """Yield each run's name and future as the run ends. While waiting, call `check` each second."""
    while futures:
        ended = wait(futures, 1, "FIRST_COMPLETED").done
        if not ended or any(future.cancelled() for future in ended):
            check()
        yield from ((futures.pop(future), future) for future in ended)


def run_jobs(jobs: list[Job], out: str | Path, **running: Any) -> list[Result]:
    """Run the jobs, and return a row for each, in order. A failed job's status gives the cause."""
    placed = SweepFolder(Path(out)).place(jobs)
    return result_rows(run_placed(placed, Path(out), **running))


def run_placed(
    jobs: list[Job],
    out: Path,
    processes: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    work: Work = train_and_score,
    watch: Callable[[int, int], None] | None = None,
    tell: Callable[[str], None] = lambda warning: None,
    accept_changes: bool = False,
) -> list[Record]:
    """Like `run_jobs`, but for jobs that `SweepFolder.place` has already given their folders."""
    sweep, local = uuid4().hex, not (scheduler or executor)
    if sum(where is not None for where in (processes, scheduler, executor)) > 1:
        raise UserError("give only one of --jobs, --scheduler and executor=")
    processes = checked("jobs", cores() if processes is None else processes, int, 1, 1024)
    _try_out(jobs, out, tell)
    total = len({job.name for job in jobs})
    sources = {} if local or isinstance(executor, ThreadPoolExecutor) else users_sources()
    out.mkdir(parents=True, exist_ok=True)

    with locked(out), Progress(in_logs=False) as progress:
        SweepFolder(out).settle_changes(jobs, accept_changes)
        watch = watch or progress.show
        results = {job.name: result for job in jobs if (result := saved_result(out / job.name))}
        watch(len(results), total)
        for attempt in range(1, ATTEMPTS + 1):
            if not (left := {job.name: job for job in jobs if job.name not in results}):
                break
            with executors.open_pool(sweep, processes, scheduler, executor) as (submit, check):
                futures = {}
                for name, job in left.items():
                    if not (out / name / CONFIG).exists():
                        write_json(out / name / NOTES, {"swept": [*job.settings]})
                    place = out / name if local else pack(out / name)
                    payload = pickled((work, job)), sources, __version__
                    futures[submit(_work, *payload, sweep, place)] = name
                for name, future in _as_completed(futures, check):
                    error = (
                        UserError("the run was cancelled")
                        if future.cancelled()
                        else future.exception()
                    )
                    killed = isinstance(error, BrokenExecutor | Interrupted)
                    if killed and local and attempt < ATTEMPTS:
                        continue
                    results[name], files = (_failure(error), {}) if error else future.result()
                    unpack(files, out / name)
                    if not results[name]["status"].startswith("failed"):
                        write_json(out / name / RESULT, results[name])
                    watch(len(results), total)
    return [Record.of_job(job, results[job.name]) for job in jobs]
