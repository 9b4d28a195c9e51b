"""The names that `import tinyiborm` offers. Each command is one function here."""

from tinyiborm.common import UserError
from tinyiborm.engine.information import estimate_mi
from tinyiborm.envs.protocol import Observation, Step, Task
from tinyiborm.lab.comparing.crossplay import crossplay
from tinyiborm.lab.comparing.sweep import sweep
from tinyiborm.lab.evaluation import evaluate
from tinyiborm.lab.play import play
from tinyiborm.lab.plots.curves import plot
from tinyiborm.lab.plots.film import render
from tinyiborm.lab.runner import train
from tinyiborm.lab.studies.reproduction import reproduce
from tinyiborm.lab.trained import load, policy
from tinyiborm.lab.vectors import check_port, export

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
