"""Importing this module limits BLAS to one thread, and makes the allocator reuse freed memory.

If the user has configured either of these, her choice stays in force.
"""

import ctypes
import importlib
import os
import sys
from pathlib import Path

THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_one_blas_thread() -> None:
    """Limit BLAS to one thread, since our matrices are too small to gain from more.

    On a busy machine, extra threads make a run five times slower.
    """
    if os.environ.keys() & {*THREAD_VARIABLES, "OMP_NUM_THREADS", "GOTO_NUM_THREADS"}:
        return
    # NumPy has already read the environment variables, so we call its OpenBLAS directly.
    if "numpy" in sys.modules:
        library = Path(str(importlib.import_module("numpy._core._multiarray_umath").__file__))
        # On Windows, a library doesn't expose the functions of the libraries that it loads.
        if sys.platform == "win32":
            library = next(library.parents[2].glob("numpy.libs/*openblas*"), library)
        blas = ctypes.CDLL(str(library))
        if hasattr(blas, "scipy_openblas_set_num_threads64_"):
            # A number of threads other than the default means that the user has set it.
            if blas.scipy_openblas_get_num_threads64_() != min(cores(), 64):
                return
            blas.scipy_openblas_set_num_threads64_(1)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))  # Child processes read these too.


def keep_freed_memory() -> None:
    """Allocate and free a block of 30 MB, after which glibc keeps smaller blocks for reuse.

    Otherwise glibc returns each update's temporary arrays to the kernel, and allocating them again
    takes up to a quarter of a run's time. Any thresholds that the user has set stay as they are.
    """
    bytes(30_000_000)


use_one_blas_thread()
keep_freed_memory()
