"""Where a sweep's runs are trained (local processes, an executor or Dask), and how they stop."""

import logging
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any
from weakref import WeakSet

from tinyiborm.common import UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.engine.children import SPAWN, end_with_parent
from tinyiborm.version import __version__

WINDOWS_PROCESSES = 61  # Windows allows no more processes in one pool.
SAVING_SECONDS = 5  # how long a stopped run has to save itself
# How long to wait for a cluster's first worker, and for a worker to return after all were lost.
JOINING_SECONDS, RETURNING_SECONDS = 3, 60

# A pool is an executor's `submit`, and a function that raises an error if the runs can't finish.
Pool = tuple[Callable[..., Future[Any]], Callable[[], None]]

stopped: set[str] = set()  # the ids of the sweeps whose runs in this process should stop


def stop(sweep: str) -> None:
    stopped.add(sweep)


def _start_worker(lifeline: Connection, sweep: str) -> None:
    """Prepare a worker process to stop its run when the parent closes the pipe `lifeline`."""

    def stop_when_cut() -> None:
        wait([lifeline])
        stop(sweep)
        time.sleep(0.3)  # If Ctrl-C reached the run directly, the run is already saving itself.
        # A run then saves itself. An idle worker ignores the signal.
        signal.raise_signal(signal.SIGINT)

    end_with_parent()
    threading.Thread(target=stop_when_cut, daemon=True).start()


@contextmanager
def local_processes(count: int, sweep: str) -> Iterator[Pool]:
    """A pool of processes on this machine.

    Workers are told to stop through a pipe, because on Windows a signal from another process kills
    a worker before it can save its run.
    """
    count = min(count, WINDOWS_PROCESSES) if sys.platform == "win32" else count
    others, (lifeline, our_end) = set(multiprocessing.active_children()), SPAWN.Pipe(False)
    pool = ProcessPoolExecutor(count, SPAWN, _start_worker, (lifeline, sweep))
    try:
        yield pool.submit, lambda: None
        pool.shutdown()
    except BaseException:
        workers = set(multiprocessing.active_children()) - others
        our_end.close()
        closing = threading.Thread(target=pool.shutdown, kwargs={"cancel_futures": True})
        closing.start()
        try:
            closing.join(SAVING_SECONDS)
        finally:
            for worker in workers:
                worker.kill()
        closing.join()
        raise


@contextmanager
def given_executor(executor: Executor, sweep: str) -> Iterator[Pool]:
    futures: WeakSet[Future[Any]] = WeakSet()

    def submit(*call: Any) -> Future[Any]:
        futures.add(future := executor.submit(*call))
        return future

    try:
        yield submit, lambda: None
    except BaseException:
        for future in list(futures):
            future.cancel()
        stop(sweep)  # This stops runs in threads, but can't reach runs in other processes.
        raise


def _refuse_other_versions(client: Any) -> None:
    def version() -> str:  # Dask sends a nested function's code, so the worker needs no import.
        try:
            return f"has tinyiborm {__import__('tinyiborm').__version__}"
        except Exception as error:
            return f"can't import tinyiborm ({error})"

    found = {"the Dask scheduler": client.run_on_scheduler(version)}
    found |= {f"the Dask worker at {at}": has for at, has in client.run(version).items()}
    for who, has in found.items():
        if has != version():
            raise UserError(f"{who} {has}: install tinyiborm {__version__} there")


@contextmanager
def dask_cluster(address: str, sweep: str) -> Iterator[Pool]:
    distributed = import_extra("distributed", "dask")
    go_on = "Finished runs are kept: run the same command again to go on"
    lost = UserError(f"lost the Dask scheduler at {address}. {go_on}")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers at {address}") from error

    def has_workers() -> bool:
        with suppress(OSError, RuntimeError):
            if client.status == "running":
                return bool(client.nthreads())
        raise lost

    def check(patience: float = RETURNING_SECONDS, advice: str = go_on) -> None:
        deadline = time.monotonic() + patience
        while not has_workers():
            if time.monotonic() > deadline:
                raise UserError(f"the Dask scheduler at {address} has no workers. {advice}")
            time.sleep(0.2)

    log = logging.getLogger("distributed.client")
    log.disabled = True  # The logger would print a traceback for every lost connection.
    try:
        check(JOINING_SECONDS, f"Start some with: dask worker {address}")
        _refuse_other_versions(client)
        yield client.get_executor(pure=False).submit, check
    except BaseException as error:
        if client.status == "running":
            with suppress(Exception):  # Dask drops waiting runs, but can't end running ones.
                client.run(stop, sweep, on_error="ignore", callback_timeout=SAVING_SECONDS)
        elif isinstance(error, Exception):
            raise lost from error
        raise
    finally:
        with suppress(TimeoutError, OSError):
            client.close(timeout=2)
        log.disabled = False


def open_pool(
    sweep: str, processes: int, scheduler: str | None, executor: Executor | None
) -> AbstractContextManager[Pool]:
    if executor:
        return given_executor(executor, sweep)
    return dask_cluster(scheduler, sweep) if scheduler else local_processes(processes, sweep)
