"""Drives a method's loop: logs each row, checkpoints, and stops cleanly."""

import math
import os
import time
from collections.abc import Callable
from contextlib import closing, suppress

from tinyiborm.common import UserError
from tinyiborm.common.files import naming
from tinyiborm.engine.children import WorkerDied
from tinyiborm.experiments.runs import CHECKPOINT, METRICS, Run
from tinyiborm.experiments.stopping import stop_requests
from tinyiborm.methods.base import Method, Row

CHECKPOINT_SECONDS = 2.0  # leaves a round of the slowest method room within the promised 10

Watcher = Callable[[Method, Row], None]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM arrived, and the run can be resumed."""


class Logbook:
    """Keeps metrics.csv and the checkpoint in step. It starts from the checkpoint, if any."""

    def __init__(self, run: Run, method: Method) -> None:
        self.run, self.method, self.path = run, method, run.folder / METRICS
        self.size, seconds = 0, 0.0
        logged = self.path.stat().st_size if self.path.exists() else 0
        if logged or (run.folder / CHECKPOINT).exists():
            arrays = run.restore(method)
            self.size, seconds = int(arrays["metrics_bytes"]), float(arrays["seconds"])
        if logged < self.size:
            raise UserError(f"{self.path} is cut off: it holds less than the checkpoint has seen")
        self.columns = list(run.metrics()) if self.size else []
        self.started = time.monotonic() - seconds

    def log(self, row: Row) -> None:
        line = {
            self.method.unit: self.method.done,
            **row,
            "seconds": time.monotonic() - self.started,
        }
        header = "" if self.columns else ",".join(line) + "\n"
        self.columns = self.columns or list(line)
        values = (line.get(name, math.nan) for name in self.columns)
        cells = ("" if math.isnan(value) else f"{value:.10g}" for value in values)
        with naming(self.path), open(self.path, "ab") as file:
            self.size += file.write(f"{header}{','.join(cells)}\n".encode())

    def checkpoint(self, diverged: bool = False) -> None:
        with naming(self.path), open(self.path, "ab") as file:
            file.truncate(self.size)  # on resuming, later rows are about to be played again
            os.fsync(file.fileno())
        self.saved_at = time.monotonic()
        self.run.save(self.method, self.size, self.saved_at - self.started, diverged)

    def drive(self, watch: Watcher | None) -> None:
        go_on = f"Go on with --resume --out {self.run.folder}"
        try:
            with stop_requests() as stop, closing(self.method.train()) as rows:
                self.checkpoint()
                for row in rows:
                    self.log(row)
                    if watch:
                        watch(self.method, row)
                    if stop.is_set():
                        break
                    if time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
                        with suppress(PermissionError):  # on Windows, while a reader holds it open
                            self.checkpoint()
                self.checkpoint()
        except WorkerDied as error:
            self.checkpoint()
            if not stop.is_set():
                raise UserError(f"{error}. The run is saved. {go_on}") from error
        except KeyboardInterrupt as error:
            raise Interrupted(
                f"stopped in mid-round; the last checkpoint stands. {go_on}"
            ) from error
        if stop.is_set():
            raise Interrupted(f"stopped and saved. {go_on}")

    def keep_last_good_round(self, failed_after: int) -> None:
        """Play up to a divergence again, saving each round.

        Checkpoints go by the clock, so without this a faster machine would keep another one.
        """
        self.checkpoint(diverged=True)
        with suppress(FloatingPointError), closing(self.method.train()) as rows:
            while self.method.done < failed_after:
                self.log(next(rows))
                self.checkpoint(diverged=True)
