"""Importing this puts BLAS on one thread, unless the user has chosen a number.

Our matrices are too small to gain from threads, and on a busy machine they cost a factor of five.
"""

import ctypes
import importlib
import os

_chosen = "OPENBLAS_NUM_THREADS" in os.environ
for _variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ.setdefault(_variable, "1")  # read when NumPy loads, here and in child processes

# If NumPy was loaded first that came too late, so tell the OpenBLAS in its wheels directly.
_numpy = ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
if not _chosen and hasattr(_numpy, "scipy_openblas_set_num_threads64_"):
    _numpy.scipy_openblas_set_num_threads64_(1)
