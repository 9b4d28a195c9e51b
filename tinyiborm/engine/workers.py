"""Worker processes, started by `spawn` so that they behave alike on every system."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from tinyiborm.common import Arrays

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


class SharedArrays:
    """Flat float32 arrays in memory that workers share, without locks."""

    def __init__(self, arrays: Arrays) -> None:
        self.memory = {name: SPAWN.RawArray("f", array.size) for name, array in arrays.items()}
        for name, view in self.views().items():
            view[:] = arrays[name]

    def views(self) -> Arrays:
        return {name: np.frombuffer(raw, np.float32) for name, raw in self.memory.items()}


def _serve(pipe: Connection, setup: Callable[..., Callable[[Any], Any]], *args: Any) -> None:
    end_with_parent()
    np.seterr(all="ignore")
    try:
        work = setup(*args)
        while True:
            pipe.send(work(pipe.recv()))
    except (EOFError, ConnectionError):  # the parent has gone
        pass
    except Exception as error:
        diverged = isinstance(error, FloatingPointError)
        pipe.send(error if diverged else WorkerDied(f"a worker failed with {error!r}"))


def results(
    workers: int, next_job: Callable[[], Any], setup: Callable[..., Any], *args: Any
) -> Generator[Any, None, None]:
    """Keep each worker busy with `setup(*args)(next_job())`, and yield results as they come.

    Closing the generator ends the workers.
    """
    processes = {}
    try:
        for _ in range(workers):
            pipe, far_end = SPAWN.Pipe()
            process = SPAWN.Process(target=_serve, args=(far_end, setup, *args), daemon=True)
            process.start()
            processes[pipe] = process
            far_end.close()
        for pipe in processes:
            pipe.send(next_job())
        while True:
            for pipe in wait(list(processes)):  # type: ignore[assignment]
                result = pipe.recv()
                if isinstance(result, Exception):
                    raise result
                pipe.send(next_job())
                yield result
    except (EOFError, ConnectionError) as error:
        processes[pipe].join(5)
        raise WorkerDied(f"a worker died with exit code {processes[pipe].exitcode}") from error
    finally:
        for process in processes.values():
            process.kill()
            process.join()
