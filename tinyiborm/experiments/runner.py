"""Drives a method's loop: logs each row, checkpoints, and stops cleanly on a signal."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.engine.workers import WorkerDied
from tinyiborm.envs.protocol import Task
from tinyiborm.experiments.files import locked
from tinyiborm.experiments.runs import CHECKPOINT, FILES, METRICS, PRETRAINED, Run
from tinyiborm.methods import make_config
from tinyiborm.methods.base import Method, Row, flag

CHECKPOINT_SECONDS = 2.0  # leaves a round of the slowest method room within the promised 10

Watcher = Callable[[Method, Row], None]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM arrived, and the run is saved."""


class Diverged(UserError):
    """A loss or a weight stopped being a number."""


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects signals rather than acting on them in the middle of an update."""
    received: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _drive(run: Run, method: Method, watch: Watcher | None) -> None:
    path, size, seconds = run.folder / METRICS, 0, 0.0
    logged = path.stat().st_size if path.exists() else 0
    if logged or (run.folder / CHECKPOINT).exists():
        arrays = run.restore(method)
        size, seconds = int(arrays["metrics_bytes"]), float(arrays["seconds"])
    if logged < size:
        raise UserError(f"{path} is cut off: it holds less than the checkpoint has seen")
    if method.done >= method.total:
        return
    started = time.monotonic() - seconds
    with open(path, "ab") as log, _stop_requests() as stop, closing(method.train()) as rows:
        log.truncate(size)  # rows after the checkpoint are about to be played again

        def checkpoint() -> float:
            os.fsync(log.fileno())
            run.save(method, size, time.monotonic() - started)
            return time.monotonic()

        saved_at = checkpoint()
        try:
            for row in rows:
                line = {method.unit: method.done, **row, "seconds": time.monotonic() - started}
                cells = ("" if math.isnan(value) else f"{value:.8g}" for value in line.values())
                header = "" if size else ",".join(line) + "\n"
                size += log.write(f"{header}{','.join(cells)}\n".encode())
                log.flush()
                if watch:
                    watch(method, row)
                if stop:
                    break
                if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    saved_at = checkpoint()
        except WorkerDied as error:
            if not stop:
                checkpoint()
                raise UserError(f"{error}. {run.folder} is saved: go on with --resume") from error
        checkpoint()
    if stop:
        raise Interrupted(f"stopped and saved. Go on with --resume --out {run.folder}")


def _reopen(out: str | Path | None, algo: str | None, settings: dict[str, Any]) -> Run:
    if not out:
        raise UserError("--resume needs --out, the folder of the run")
    run = Run.open(out)
    if run.folder.parent == PRETRAINED:
        raise UserError(f"{out} has no replay or optimiser, and can't be resumed")
    saved = {"algo": run.algo} | run.settings
    for name, value in ({"algo": algo or run.algo} | settings).items():
        if name not in saved or value != saved[name]:
            was = f"{flag(name)} {saved[name]}" if name in saved else f"no {flag(name)}"
            raise UserError(f"{out} was started with {was}, and --resume can't change that")
    return run


def _claim_folder(algo: str) -> Path:
    """Making the folder is the claim, so two commands that start together get one each."""
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            Path("runs", f"{algo}-{number}").mkdir()
            break
    return Path("runs", f"{algo}-{number}")


def train(
    algo: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    task: Task | None = None,
    watch: Watcher | None = None,
    **settings: Any,
) -> Path:
    """Train a method (IBORM by default) into a run folder, and return the folder.

    `settings` are the command's flags. `task` is a task of your own, in place of navigation.
    `watch(method, row)` is called with each new row of metrics.
    """
    if resume:
        run = _reopen(out, algo, settings)
    else:
        algo = algo or "iborm"
        run = Run(Path(out or ""), algo, make_config(algo, **settings), task is not None)
    if task is not None and not run.own_task:
        raise UserError(f"{out} was not started on a task of your own")
    method = run.build(task)  # bad settings fail here, before anything is written
    if not out:
        run.folder = _claim_folder(run.algo)
    run.folder.mkdir(parents=True, exist_ok=True)
    with locked(run.folder), np.errstate(all="ignore"):  # NaN is reported once, below
        if not resume:
            if any((run.folder / name).exists() for name in FILES):
                raise UserError(f"{run.folder} holds a run: add --resume, or choose another --out")
            run.write_config()
        try:
            _drive(run, method, watch)
        except FloatingPointError as error:
            where = (
                f"after {method.done} {method.unit}; {run.folder} keeps its last good checkpoint"
            )
            raise Diverged(f"{error} {where}. Try a lower --learning-rate") from error
    return run.folder
