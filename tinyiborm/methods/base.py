"""What the runner asks of a method: settings, state that can be saved, and a loop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tinyiborm.common import MAX_SEED, TRAINING, Array, Arrays, UserError
from tinyiborm.common.settings import Settings, setting
from tinyiborm.envs.kind import DISCRETE, Kind

Row = dict[str, float]  # one line of metrics.csv
Rows = Generator[Row, None, None]


@dataclass
class Config(Settings):
    """A method's settings. A task's options are not among them."""

    family: ClassVar[str] = ""  # under which name a kind of task lists its defaults for them

    seed: int = setting(0, "The same seed gives the same run.", 0, MAX_SEED)

    def defaults(self, kind: Kind) -> dict[str, Any]:
        """Where this kind of task calls for other values than the fields' own."""
        return kind.defaults(self.family)

    def unused(self) -> tuple[str, ...]:
        """Settings that have no effect, given the others."""
        return ()


@dataclass
class LearnerConfig(Config):
    """For a method that learns on any task with discrete actions, alone or in a team."""

    episodes: int | None = setting(None, "Episodes to train for.", 1, 10_000_000)
    steps: int | None = setting(None, "Steps of the task to train for.", 1, 100_000_000)
    team_reward: bool = setting(False, "Every agent learns from the team's summed reward.")

    def defaults(self, kind: Kind) -> dict[str, Any]:
        if self.episodes and self.steps:
            raise UserError("a run's length is --episodes or --steps, not both")
        length = {"episodes": None, "steps": None} if self.episodes or self.steps else {}
        return super().defaults(kind) | length

    def length(self) -> tuple[int, str]:
        return (self.steps, "steps") if self.steps else (self.episodes or 0, "episodes")


class Method(ABC):
    config_type: ClassVar[type[Config]] = Config
    saved: ClassVar[tuple[str, ...]] = ("rng", "done", "params")
    default_task: ClassVar[dict[str, Any]] = {"env": "navigation"}
    needs = DISCRETE  # of its task
    authors_view = False  # whether it sees navigation as the authors' SMADQN code does
    any_team = False  # whether one set of weights serves navigation teams of any size
    unit: str = "episodes"  # what `done` and `total` count
    losses: tuple[str, ...] = ()  # the terms that `train` reports
    total: int
    params: Arrays

    def __init__(self, config: Any, task: Any) -> None:
        self.config, self.task = config, task
        self.rng = np.random.default_rng([config.seed, TRAINING])
        self.done = 0

    @abstractmethod
    def train(self) -> Rows:
        """Yield metrics wherever `saved` holds all that is needed to go on from there."""

    def policy(self, task: Any) -> Array:
        """The greedy (E, L) actions in the task's present state."""
        raise UserError(f"{type(self).__name__} has no policy(task), so it can't act")

    def next_round(self, side_by_side: int) -> tuple[int, float]:
        """How many episodes to start, and how many steps they may take in all."""
        left = self.total - self.done
        return min(side_by_side, left), left if self.unit == "steps" else math.inf

    def mean_losses(self, updates: list[Arrays]) -> Row:
        """NaN, an empty cell, where there was no update."""
        return {
            name: sum(float(u[name]) for u in updates) / len(updates) if updates else math.nan
            for name in self.losses
        }
