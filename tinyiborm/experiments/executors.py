"""Where a sweep's runs go: local processes or a Dask cluster, each as an `Executor`."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from tinyiborm.common import UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.engine.children import SPAWN, end_with_parent


@contextmanager
def local_processes(jobs: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, SPAWN, initializer=end_with_parent) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # a run checkpoints on this signal
            raise


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers at {address}") from error
    with client:
        yield client.get_executor(pure=False)
