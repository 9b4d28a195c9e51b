"""Trains and scores many runs in parallel. Running it again does only what is left."""

import json
import os
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tinyiborm.common import UserError
from tinyiborm.common.files import locked, replacing, write_json
from tinyiborm.common.settings import checked
from tinyiborm.engine.process import cores
from tinyiborm.experiments.evaluation import evaluate
from tinyiborm.experiments.executors import dask_cluster, local_processes
from tinyiborm.experiments.grid import Job
from tinyiborm.experiments.logbook import Interrupted
from tinyiborm.experiments.runner import Diverged, carry_out
from tinyiborm.experiments.runs import CONFIG, FILES, Run

RESULT = "result.json"
ATTEMPTS = 3  # a killed process breaks the whole local pool, so its neighbours deserve another go

Result = dict[str, Any]
Files = dict[str, bytes]
Work = Callable[[Job, Path], Result]

_one_run_at_a_time = threading.Lock()  # a Dask worker has threads, and autograd can't share them


def train_and_score(job: Job, folder: Path, watch: Any = None, **scoring: Any) -> Result:
    """A run that diverges is scored on its last good checkpoint: failed seeds stay in."""
    status = "ok"
    try:
        carry_out(job.plan, folder, (folder / CONFIG).exists(), watch)
    except Diverged:
        status = "diverged"
    scores = evaluate(folder, plan=job.plan, agents=job.settings.get("agents"), **scoring)
    kept = {name: value for name, value in scores.items() if not isinstance(value, list | dict)}
    kept["test_episodes"] = kept.pop("episodes")
    return {"status": status} | kept


def _work_here(work: Work, job: Job, folder: Path) -> tuple[Result, Files]:
    try:
        return work(job, folder), {}
    except Interrupted:
        os._exit(1)  # the run is saved, and the pool would hand this process another


def _work_away(work: Work, job: Job, files: Files) -> tuple[Result, Files]:
    """For a worker without our disk: the run folder travels there and back as bytes."""
    with _one_run_at_a_time, TemporaryDirectory() as name:
        _unpack(files, Path(name))
        return work(job, Path(name)), _pack(Path(name))


def _pack(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def _unpack(files: Files, folder: Path) -> None:
    for name in sorted(files, key=lambda name: FILES.index(name) if name in FILES else len(FILES)):
        with replacing(folder / name) as file:  # in this order, a stop in between is resumable
            file.write(files[name])


def _refuse_other_runs(jobs: list[Job], out: Path, shared: bool) -> None:
    """More seeds or more values may join a sweep. Runs that it doesn't describe may not."""
    if (out / CONFIG).exists():
        raise UserError(f"{out} is a run, not a sweep: choose another --out")
    planned = {job.name.replace(f"seed={job.config.seed}", "seed=*"): job for job in jobs}
    for path in sorted(out.glob(f"*/{CONFIG}")):
        run = Run.open(path.parent)
        job = planned.get(path.parent.name.replace(f"seed={run.settings['seed']}", "seed=*"))
        if shared and not job:
            continue
        recorded = run.settings.keys() - {"seed", "masks"}
        if not job or any(run.settings[name] != job.plan.settings.get(name) for name in recorded):
            raise UserError(f"{path.parent} is a run with other settings: choose another --out")


def run_jobs(
    jobs: list[Job],
    out: str | Path,
    processes: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    work: Work = train_and_score,
    watch: Callable[[int, int], None] = lambda done, total: None,
    shared: bool = False,
) -> list[Result]:
    """One result for each job, in order. A job that fails has the cause as its status."""
    out, local = Path(out), not (scheduler or executor)
    if processes is not None and not local:
        raise UserError("--jobs is for local processes: leave it out with --scheduler")
    processes = checked("jobs", cores() if processes is None else processes, int, 1, 1024)
    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        _refuse_other_runs(jobs, out, shared)
        finished = [job.name for job in jobs if (out / job.name / RESULT).exists()]
        results = {name: json.loads((out / name / RESULT).read_bytes()) for name in finished}
        watch(len(results), len(jobs))
        for attempt in range(1, ATTEMPTS + 1):
            if not (left := [job for job in jobs if job.name not in results]):
                break
            remote = dask_cluster(scheduler) if scheduler else nullcontext(executor)
            with local_processes(processes) if local else remote as pool:
                assert pool
                futures = {
                    pool.submit(_work_here, work, job, out / job.name)
                    if local
                    else pool.submit(_work_away, work, job, _pack(out / job.name)): job.name
                    for job in left
                }
                for future in as_completed(futures):
                    name = futures.pop(future)
                    error = "the cluster dropped it" if future.cancelled() else future.exception()
                    if isinstance(error, BrokenExecutor) and local and attempt < ATTEMPTS:
                        continue
                    if error:
                        results[name] = {"status": f"failed: {error}"}
                    else:
                        results[name], files = future.result()
                        _unpack(files, out / name)
                        write_json(out / name / RESULT, results[name])
                    watch(len(results), len(jobs))
    return [{"run": j.name, "algo": j.algo, **j.settings, **results[j.name]} for j in jobs]
