"""Drives a method's training loop: logs each row, saves checkpoints, and stops cleanly."""

import _thread
import math
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.common.files import naming
from tinyiborm.engine.children import WorkerDied
from tinyiborm.engine.state import restore, snapshot
from tinyiborm.lab.curve import CurveTester
from tinyiborm.lab.runs import CHECKPOINT, METRICS, Run
from tinyiborm.methods.base import Method, Row

CHECKPOINT_SECONDS = 2.0  # After a rollout, the run is saved if its checkpoint is this old.
LONG_ROLLOUT_SECONDS = 5.0  # During a long rollout, the run is saved this often.
GRACE_SECONDS = 1.5  # After Ctrl-C, the current rollout has this long to finish.

IS_WINDOWS = sys.platform == "win32"
NEW_EPISODES = (
    "The checkpoint was saved in the middle of episodes, so the resumed run starts new episodes"
)

Watcher = Callable[[Method, Row], None]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM arrived, and the run can be resumed."""


def _interrupt_again() -> None:
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # A real signal also wakes an environment that is asleep.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Yield an event that the first Ctrl-C or SIGTERM sets, so that the run can stop cleanly.

    A second signal raises KeyboardInterrupt, and so does the end of GRACE_SECONDS.
    """
    requested, timer = threading.Event(), threading.Timer(GRACE_SECONDS, _interrupt_again)

    def handle(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()
        timer.start()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        timer.cancel()
        for number, handler in previous.items():
            signal.signal(number, handler)


class Logbook:
    """Writes metrics.csv and the checkpoint, and keeps the two consistent.

    If the run has a checkpoint, a new logbook loads it into the method.
    """

    def __init__(self, run: Run, method: Method, tester: CurveTester) -> None:
        self.run, self.method, self.tester, self.path = run, method, tester, run.folder / METRICS
        self.size, seconds = 0, 0.0  # `size` is the number of bytes of metrics.csv that are valid.
        # On Windows, Excel forbids writing to a file that it has open. Rows are then kept in
        # `waiting`. `is_truncated` says whether rows from after the checkpoint have been removed.
        self.waiting, self.is_truncated = b"", False
        self.is_mid_rollout = False  # whether the checkpoint was taken while episodes were running
        logged = self.path.stat().st_size if self.path.exists() else 0
        if logged or (run.folder / CHECKPOINT).exists():
            arrays = run.restore(method)
            self.size, seconds = int(arrays["metrics_bytes"]), float(arrays["seconds"])
            self.waiting = arrays.get("metrics_waiting", np.zeros(0)).tobytes()
            self.is_mid_rollout = bool(arrays.get("mid_round", False))
            restore(tester, snapshot(tester, "curve") | arrays, "curve")
        if logged < self.size:
            raise UserError(
                f"{self.path} is cut off: it has fewer rows than when the checkpoint was saved"
            )
        self.columns = list(run.metrics()) if self.size else []
        if not self.size and self.waiting:
            self.columns = self.waiting.decode().partition("\n")[0].split(",")
        self.logged_at = time.monotonic()
        self.started = self.logged_at - seconds

    def log(self, row: Row) -> Row:
        """Add a row to metrics.csv. Return the row together with its test scores."""
        method, row = self.method, row | self.tester.after_rollout(self.method, row)
        line = {method.unit: method.done, **row, "seconds": time.monotonic() - self.started}
        header = "" if self.columns else ",".join(line) + "\n"
        self.columns = self.columns or list(line)
        values = (line.get(name, math.nan) for name in self.columns)
        cells = ("" if math.isnan(value) else f"{value:.10g}" for value in values)
        self.waiting += f"{header}{','.join(cells)}\n".encode()
        self.write()
        self.logged_at, self.is_mid_rollout = time.monotonic(), False
        return row

    def write(self, to_disk: bool = False) -> None:
        """Append the rows that are waiting, unless another program holds the file."""
        with suppress(PermissionError), naming(self.path), open(self.path, "ab") as file:
            if not self.is_truncated:  # A resumed run repeats the rows after its checkpoint.
                file.truncate(self.size)
            file.write(self.waiting)
            file.flush()
            self.size, self.waiting, self.is_truncated = self.size + len(self.waiting), b"", True
            if to_disk:
                os.fsync(file.fileno())

    def checkpoint(self, diverged: bool = False) -> None:
        self.write(to_disk=True)
        self.saved_at = time.monotonic()
        log: dict[str, Any] = {"metrics_bytes": self.size, "seconds": self.saved_at - self.started}
        log |= {"metrics_waiting": np.frombuffer(self.waiting, np.uint8)}
        log |= {"diverged": diverged, "mid_round": self.is_mid_rollout, "curve": self.tester}
        self.run.save(self.method, log)

    def checkpoint_if_possible(self) -> None:
        """Save a checkpoint, or keep the previous one if Windows refuses because it is open."""
        try:
            self.checkpoint()
        except PermissionError:
            if not IS_WINDOWS:
                raise

    def checkpoint_a_long_rollout(self) -> None:
        """Save a checkpoint during a rollout, if one is due.

        The environments' states are not saved, so a run that resumes from here starts new episodes.
        """
        is_due = time.monotonic() - max(self.saved_at, self.logged_at) > LONG_ROLLOUT_SECONDS
        if is_due and self.method.done < self.method.total:
            self.is_mid_rollout = True
            self.checkpoint_if_possible()

    def finish(self) -> None:
        """Write the last rows, or warn that another program still holds metrics.csv."""
        if self.waiting:
            self.write(to_disk=True)
        if self.waiting:
            warnings.warn(
                f"another program holds {self.path}, so its last rows are in the checkpoint. "
                "Close that program, and resume the run to have them written.",
                stacklevel=1,
            )

    def drive(self, watch: Watcher) -> None:
        """Train until the run is complete or the user stops it."""
        go_on = f"Go on with --resume --out {self.run.folder}"
        if not UserError.on_command_line:
            go_on = f"Go on with train(out={str(self.run.folder)!r}, resume=True)"
        self.method.offer_checkpoint = self.checkpoint_a_long_rollout
        try:
            with stop_requests() as stop, closing(self.method.train()) as rows:
                self.checkpoint()
                for row in rows:
                    watch(self.method, self.log(row))
                    if stop.is_set():
                        break
                    if time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
                        self.checkpoint_if_possible()
                self.checkpoint()
        except WorkerDied as error:
            self.checkpoint()
            if not stop.is_set():
                raise UserError(f"{error}. The run is saved. {go_on}") from error
        except KeyboardInterrupt as error:
            kept = "the last checkpoint is kept" + f". {NEW_EPISODES}" * self.is_mid_rollout
            raise Interrupted(f"stopped in the middle of a rollout; {kept}. {go_on}") from error
        if stop.is_set():
            raise Interrupted(f"stopped and saved. {go_on}")
        self.finish()

    def keep_last_good_rollout(self, failed_after: int) -> None:
        """Repeat the training from the last checkpoint up to a divergence, saving every rollout.

        Checkpoints are normally saved by the clock. Without this repeat, the weights that a
        diverged run keeps would depend on the speed of the machine.
        """
        self.checkpoint(diverged=True)
        with suppress(FloatingPointError), closing(self.method.train()) as rows:
            while self.method.done < failed_after:
                self.log(next(rows))
                self.checkpoint(diverged=True)
