"""Child processes, started by `spawn` so that they behave alike on every system."""

import multiprocessing
import os
import signal
import threading

SPAWN = multiprocessing.get_context("spawn")


class WorkerDied(Exception):
    """A child process ended before it had finished its work."""


def end_with_parent() -> None:
    """Make this child process exit when its parent does, even if the parent is killed."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=watch, daemon=True).start()
