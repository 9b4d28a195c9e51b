"""The names that `import tinyiborm` offers. Each command is one function here."""

from tinyiborm.common import UserError
from tinyiborm.comparing.crossplay import crossplay
from tinyiborm.comparing.sweep import sweep
from tinyiborm.engine.information import estimate_mi
from tinyiborm.envs.protocol import Observation, Step, Task
from tinyiborm.experiments.evaluation import evaluate
from tinyiborm.experiments.play import play
from tinyiborm.experiments.runner import train
from tinyiborm.experiments.trained import load, policy
from tinyiborm.experiments.vectors import check_port, export
from tinyiborm.plots.curves import plot
from tinyiborm.plots.film import render
from tinyiborm.studies.reproduction import reproduce

__all__ = [
    "Observation",
    "Step",
    "Task",
    "UserError",
    "check_port",
    "crossplay",
    "estimate_mi",
    "evaluate",
    "export",
    "load",
    "play",
    "plot",
    "policy",
    "render",
    "reproduce",
    "sweep",
    "train",
]
