"""Worker processes that are kept busy with jobs, and memory that they share."""

from collections.abc import Callable, Generator
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from tinyiborm.common import Arrays, UserError
from tinyiborm.engine.children import SPAWN, WorkerDied, end_with_parent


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
    except (EOFError, ConnectionError):  # The parent has gone.
        pass
    except Exception as error:
        foreseen = isinstance(error, FloatingPointError | UserError)
        pipe.send(error if foreseen else WorkerDied(f"a worker failed with {error!r}"))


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
        for pipe in processes:
            pipe.close()  # A worker then closes its environments, and ends.
        for process in processes.values():
            process.join(0.5)
            process.kill()
            process.join()
