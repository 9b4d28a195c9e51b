"""A small NumPy engine for IBORM and its baselines. Each command is one function here."""

import importlib

from tinyiborm.engine import process  # noqa: F401  (first: it acts before NumPy loads)

# isort: split
from tinyiborm.common import UserError
from tinyiborm.engine.information import estimate_mi
from tinyiborm.envs.protocol import Observation, Step, Task
from tinyiborm.experiments.evaluation import evaluate
from tinyiborm.experiments.runner import train
from tinyiborm.experiments.runs import load, policy
from tinyiborm.experiments.vectors import check_port, export
from tinyiborm.plots.curves import plot
from tinyiborm.plots.film import render
from tinyiborm.studies.reproduction import reproduce
from tinyiborm.studies.sweep import sweep

__version__ = "0.2.0"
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
    "policy",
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
