"""A small NumPy engine for IBORM and its baselines. Each command is one function here."""

import importlib

from tinyiborm.engine import threads  # noqa: F401  (first: it acts before NumPy loads)

# isort: split
from tinyiborm.common import UserError
from tinyiborm.engine.mine import estimate_mi
from tinyiborm.envs.protocol import Observation, Step, Task
from tinyiborm.experiments.evaluation import evaluate
from tinyiborm.experiments.runner import train
from tinyiborm.experiments.runs import load
from tinyiborm.experiments.vectors import check_port, export
from tinyiborm.studies.pictures import plot, render
from tinyiborm.studies.reports import sweep
from tinyiborm.studies.reproduction import reproduce

__version__ = "0.1.0"
__all__ = [
    "Observation",
    "Step",
    "Task",
    "UserError",
    "check_port",
    "estimate_mi",
    "evaluate",
    "export",
    "load",
    "plot",
    "render",
    "reproduce",
    "sweep",
    "train",
]


def __getattr__(name: str) -> object:
    """`tinyiborm.pettingzoo` needs an extra, so it loads on first use."""
    if name == "pettingzoo":
        return importlib.import_module("tinyiborm.pettingzoo")
    raise AttributeError(f"module 'tinyiborm' has no attribute {name!r}")
