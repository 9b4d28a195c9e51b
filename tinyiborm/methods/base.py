"""What the runner asks of a method: checked settings, state that can be saved, and a loop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.envs.layouts import MAX_AGENTS, MIN_AGENTS
from tinyiborm.envs.protocol import Task

Row = dict[str, float]  # one line of metrics.csv
Rows = Generator[Row, None, None]
MAX_SEED = 2**32 - 1
TRAINING, EVALUATION = 0, 1  # random streams: whatever the seeds, the two never share a task


def setting(default: Any, about: str, *allowed: Any) -> Any:
    """A config field, and so a flag. `allowed` is a number's range, or a string's choices."""
    return field(default=default, metadata={"about": about, "allowed": allowed})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def checked(name: str, value: Any, kind: Any, *allowed: Any) -> Any:
    if kind in (int, float):
        number = isinstance(value, Integral if kind is int else Real) and type(value) is not bool
        valid = number and allowed[0] <= value <= allowed[1]  # false for NaN
        noun = "a whole number" if kind is int else "a number"
        expected = f"{noun} from {allowed[0]:,} to {allowed[1]:,}"
    else:
        valid = isinstance(value, kind) and (not allowed or value in allowed)
        expected = " or ".join(allowed) or ("true or false" if kind is bool else "text")
    if not valid:
        raise UserError(f"{flag(name)} must be {expected}, not {value!r}")
    return kind(value)


@dataclass
class Config:
    seed: int = setting(0, "The same seed gives the same run.", 0, MAX_SEED)

    def __post_init__(self) -> None:
        for name, spec in self.settings().items():
            value = checked(name, getattr(self, name), spec.type, *spec.metadata["allowed"])
            setattr(self, name, value)

    @classmethod
    def settings(cls) -> dict[str, Field[Any]]:
        return {spec.name: spec for spec in fields(cls) if spec.init}

    def defaults(self) -> dict[str, Any]:
        """Defaults that follow from other settings, such as a preset's or a task's."""
        return {}

    def unused(self) -> tuple[str, ...]:
        """Settings that have no effect, given the others."""
        return ()


@dataclass
class NavigationConfig(Config):
    agents: int = setting(3, "Agents, and targets.", MIN_AGENTS, MAX_AGENTS)
    strangers: bool = setting(False, "One agent learns; the rest walk to hidden targets.")
    distractors: int = setting(0, "Irrelevant features in each behaviour observation.", 0, 64)


class Method(ABC):
    config_type: ClassVar[type[Config]]
    saved: ClassVar[tuple[str, ...]] = ("rng", "done", "params")
    unit: str = "episodes"  # what `done` and `total` count
    losses: tuple[str, ...] = ()  # the terms that `train` reports
    total: int
    params: Arrays

    def __init__(self, config: Any, task: Task | None = None) -> None:
        self.config = config
        self.rng = np.random.default_rng([config.seed, TRAINING])
        self.done = 0

    @abstractmethod
    def train(self) -> Rows:
        """Yield metrics wherever `saved` holds all that is needed to go on from there."""

    def mean_losses(self, updates: list[Arrays]) -> Row:
        """NaN, an empty cell, where there was no update."""
        return {
            name: sum(float(u[name]) for u in updates) / len(updates) if updates else math.nan
            for name in self.losses
        }


class TaskMethod(Method):
    """A method that acts in a `Task`, rather than playing a board game."""

    task: Any
    authors_view = False  # which observation of navigation it takes

    @abstractmethod
    def policy(self, task: Any) -> Array:
        """The greedy (E, L) actions in the task's present state."""
