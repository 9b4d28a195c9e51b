"""Child processes, started by `spawn` so that they behave alike on every system."""

import multiprocessing
import os
import signal
import threading

SPAWN = multiprocessing.get_context("spawn")


class WorkerDied(Exception):
    pass


def end_with_parent() -> None:
    """Call this in a child process: it then can't outlive its parent, even after kill -9."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    threading.Thread(target=watch, daemon=True).start()
