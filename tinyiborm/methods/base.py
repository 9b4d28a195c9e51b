"""What the runner asks of a method: settings, state that can be saved, and a loop."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tinyiborm.common import MAX_SEED, TRAINING, Array, Arrays, UserError
from tinyiborm.common.settings import Settings, setting
from tinyiborm.envs.kind import DISCRETE, Kind
from tinyiborm.envs.protocol import Rollout, at_once
from tinyiborm.envs.wrappers import Wrapper
from tinyiborm.methods import caveats, defaults

Row = dict[str, float]  # one line of metrics.csv
Rows = Generator[Row, None, None]

LENGTHS, MAX_TEST_EPISODES = ("episodes", "steps"), 100_000
LONGEST_ROLLOUT = 50_000  # After this many steps, a rollout starts no more episodes.


@dataclass
class Config(Settings):
    """A method's settings.

    Each field holds a general default. defaults.py lists the tasks that use another default.
    """

    families: ClassVar[set[str]] = set()  # the entries of defaults.py that apply

    seed: int = setting(0, "The seed of every random number in the run.", 0, MAX_SEED)
    test_episodes: int | None = setting(None, "Episodes of the final test.", 1, MAX_TEST_EPISODES)
    start_from: str = setting("", "A run whose weights and settings this one starts with.")

    def tuned(self, kind: Kind) -> dict[str, Any]:
        """Override this to give your own method other defaults on some kinds of task."""
        return {}

    def suited(self, kind: Kind, given: dict[str, Any]) -> Any:
        """A config with the settings in `given`, and this kind of task's defaults for the rest."""
        fields = {name: spec.default for name, spec in self.settings().items()}
        layers = [fields, *defaults.changes(kind, self)]
        # The defaults in a user's own subclass override those of defaults.py.
        for base in reversed(type(self).__mro__):
            if issubclass(base, Settings) and not base.__module__.startswith("tinyiborm."):
                declared = inspect.get_annotations(base).keys() & base.settings().keys()
                layers.append({name: base.settings()[name].default for name in declared})
                layers.append(vars(base).get("tuned", Config.tuned)(self, kind))
        values: dict[str, Any] = {}
        for layer in (*layers, given):
            # A length in episodes replaces an earlier length in steps, and the other way round.
            if any(map(layer.get, LENGTHS)):
                values |= dict.fromkeys(LENGTHS)
            values |= layer
        return type(self)(**{name: values[name] for name in self.settings()})

    def caveat(self, kind: Kind) -> str:
        """A warning to print before training, if the method is known not to learn this task."""
        return caveats.caveat(kind, self)

    def is_of(self, *families: str) -> bool:
        return not self.families.isdisjoint(families)

    def unused(self) -> tuple[str, ...]:
        """The names of the settings that have no effect with the other settings' values."""
        return ()


@dataclass
class NetworkConfig(Config):
    learning_rate: float = setting(0.002, "The optimiser's step size.", 0, 10)
    hidden1: int = setting(64, "Units in the first hidden layer.", 1, 2048)
    hidden2: int = setting(64, "Units in the second hidden layer.", 1, 2048)


@dataclass
class DiscountConfig(NetworkConfig):
    gamma: float = setting(0.99, "Discount γ.", 0, 1)
    anneal: float = setting(1.0, "The step size falls to 0 over this last share of the run.", 0, 1)


@dataclass
class LearnerConfig(DiscountConfig):
    """The settings of a method that learns alone, in a team or among partners."""

    families = {"learner"}

    episodes: int | None = setting(None, "Episodes to train for.", 1, 10_000_000)
    steps: int | None = setting(100_000, "Steps of the task to train for.", 1, 100_000_000)
    side_by_side: int = setting(16, "Number of parallel environments.", 1, 1024)
    team_reward: bool = setting(False, "Every agent learns from the team's summed reward.")
    history: int = setting(0, "Show the last K observations, each with the action before.", 0, 64)
    partners: str = setting("", "Runs, sweeps or scripts that play the other agents, as A+B.")
    test_partners: str = setting("", "Partners for the test, if not --partners.")
    seat: str = setting("", "The learner's agent, by name or number.")

    def length(self) -> tuple[int, str]:
        if self.episodes:
            return self.episodes, "episodes"
        if not self.steps:
            raise UserError("a run needs a length: give --episodes or --steps")
        return self.steps, "steps"


@dataclass
class ReplaySettings(Settings):
    batch_size: int = setting(128, "Transitions in an update.", 2, 1024)
    replay_size: int = setting(50_000, "Transitions kept for replay.", 2, 1_000_000)


@dataclass
class TargetSettings(ReplaySettings):
    """The settings of a method that learns from a replay, with a target network."""

    target_rate: float = setting(0.05, "Soft update rate η of target networks.", 0, 1)
    update_every: int = setting(8, "Steps of the task between two updates.", 1, 1000)
    warmup: int = setting(200, "Steps before the first update.", 0, 1_000_000)
    n_step: int = setting(1, "Steps of rewards in a target, before it bootstraps.", 1, 1000)
    reward_scale: float = setting(50.0, "Multiplies rewards for learning only.", 1e-6, 1000)


class Method(ABC):
    config_type: ClassVar[type[Config]] = Config
    # The attributes that a checkpoint stores.
    saved: ClassVar[tuple[str, ...]] = ("rng", "done", "params")
    default_task: ClassVar[dict[str, Any]] = {"env": "navigation"}
    needs = DISCRETE  # the sort of task that the method can learn
    any_team = False  # whether one set of weights serves teams of any size
    samples = False  # whether tests sample the policy's actions, in place of the best action
    # Whether a rollout starts a new episode whenever one ends. A method without a replay needs
    # this. Otherwise one update would see only the starts of episodes, and the next only their
    # ends.
    restarts = False
    step_cost = 1  # A training step costs at least as much time as this many test steps.
    unit: str = "episodes"  # what `done` and `total` count
    losses: tuple[str, ...] = ()  # the terms that `train` reports
    total: int
    params: Arrays

    def __init__(self, config: Any, task: Any) -> None:
        self.config = config
        # A wrapper supplies the members of `FullTask` that a plain `Task` leaves out.
        self.task: Any = task if hasattr(task, "needs_update") else Wrapper(task)
        self.rng = np.random.default_rng([config.seed, TRAINING])
        self.done = 0
        # The code that saves the run replaces this function, to save during long episodes too.
        self.offer_checkpoint: Callable[[], None] = lambda: None

    @property
    def shown(self) -> str:
        """What the policy reads of teammates' behaviour, for reports. It may be empty."""
        return ""

    @abstractmethod
    def train(self) -> Rows:
        """Train, and yield rows of metrics.

        The run may be saved after any row. So yield only where the attributes in `saved` are enough
        to resume training.
        """

    def policy(self, task: Any) -> Array:
        """The (E, L) actions that the method takes in a test, in the task's current state."""
        raise UserError(f"{type(self).__name__} has no policy(task), so it can't act")

    def update_statistics(self, replay: Arrays) -> None:
        """Update the observations' running statistics, and normalise the replay's rows again.

        To normalise a row again, we need its column `agent`. If the replay lacks that column, the
        statistics stay fixed.
        """
        if self.task.needs_update() and (not replay or "agent" in replay):
            self.task.update_statistics(replay)

    def start_rollout(self, side_by_side: int, replay: Arrays | None = None) -> Rollout:
        """Start new episodes, which may take all the steps that the run has left."""
        self.update_statistics(replay or {})
        left, self.done_before_rollout = self.total - self.done, self.done
        episodes = at_once(self.task, min(side_by_side, left))
        self.task.reset(self.rng, episodes)
        if self.unit == "episodes":
            return Rollout(self.task, episodes)
        rollout = Rollout(self.task, episodes, budget=left)
        if self.restarts:
            rollout.keep_restarting(min(self.total / 20, LONGEST_ROLLOUT), self.rng)
        return rollout

    def count_steps(self, rollout: Rollout) -> None:
        """Update `done` in the middle of a rollout, at a point where a checkpoint may be saved."""
        if self.unit == "steps":
            self.done = self.done_before_rollout + int(rollout.steps.sum())
        self.offer_checkpoint()

    def end_rollout(self, rollout: Rollout) -> None:
        progress = int(rollout.steps.sum()) if self.unit == "steps" else len(rollout.steps)
        self.done = self.done_before_rollout + progress

    def mean_losses(self, updates: list[Arrays]) -> Row:
        """The mean of each loss over these updates. A loss that none of them reported is NaN."""
        terms = {name: [float(u[name]) for u in updates if name in u] for name in self.losses}
        return {name: sum(each) / len(each) if each else math.nan for name, each in terms.items()}
