"""Two settings of the process, made on import. Each is left alone if the user has chosen it."""

import ctypes
import importlib
import os
import sys
from pathlib import Path

THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_one_blas_thread() -> None:
    """Our matrices are too small to gain from threads, which slow a busy machine fivefold."""
    if os.environ.keys() & {*THREAD_VARIABLES, "OMP_NUM_THREADS", "GOTO_NUM_THREADS"}:
        return
    if "numpy" in sys.modules:  # It has read the variables already, so we tell its OpenBLAS.
        library = Path(str(importlib.import_module("numpy._core._multiarray_umath").__file__))
        if sys.platform == "win32":  # There a library doesn't show the functions of those it loads.
            library = next(library.parents[2].glob("numpy.libs/*openblas*"), library)
        blas = ctypes.CDLL(str(library))
        if hasattr(blas, "scipy_openblas_set_num_threads64_"):
            if blas.scipy_openblas_get_num_threads64_() != min(cores(), 64):  # The user set it.
                return
            blas.scipy_openblas_set_num_threads64_(1)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))  # child processes read them too


def keep_freed_memory() -> None:
    """Once glibc has seen a large block freed, it keeps smaller ones for reuse. So we free one.

    Otherwise it hands each update's temporary arrays back to the kernel, and getting them again
    costs up to a quarter of a run. Thresholds that the user has set stay as they are.
    """
    bytes(30_000_000)


use_one_blas_thread()
keep_freed_memory()
