"""A `Kind` is a family of tasks, such as navigation. It needs a name and a `make` method.

It may also have its own settings, evaluation, scripted policies and rendering.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tinyiborm.common import EVALUATION, Array, UserError, Watch
from tinyiborm.common.settings import Settings, flag, setting
from tinyiborm.envs.own_loop import Translator
from tinyiborm.envs.players import Player
from tinyiborm.envs.protocol import Observation, Policy, Rollout, peek
from tinyiborm.envs.returns import score_returns

DISCRETE, CONTINUOUS, BOARD_GAME = "discrete actions", "continuous actions", "a board game"
ANY_ACTIONS = "discrete or continuous actions"  # whichever the task declares

Frame = Array | Callable[[Any], None]  # RGB pixels, or a function that draws on an empty Figure


def refuse_options(reason: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise UserError(f"{flag(name)} {reason}")


@dataclass
class Kind(Settings, ABC):
    """A family of tasks. The dataclass's fields are the settings of those tasks."""

    name: ClassVar[str]
    normalised: ClassVar[bool] = True  # False if the observations and rewards need no normalisation
    scripts: ClassVar[Mapping[str, Policy]] = {}  # hand-written policies, by name
    chooses_behaviour = True  # False if `behaviour` only repeats an agent's own observation
    test_episodes = 100
    side_by_side = 50  # the number of test episodes that are played in parallel

    env: str = setting("navigation", "The task.")

    @classmethod
    def is_called(cls, name: str) -> bool:
        return name == cls.name

    @abstractmethod
    def make(self, needs: str = ANY_ACTIONS) -> Any:
        """Make the task to train on. `needs` says which type of action the method requires."""

    def make_for_run(self, needs: str, seed: int) -> Any:
        """Like `make`, but with the run's seed, for a task that draws something once per run."""
        return self.make(needs)

    @property
    def user_task(self) -> Any:
        """The object that the user passed as `task=`, or None if she named the task."""
        return None

    def check_new_run(self, task: Any, config: Any) -> None:  # noqa: B027 (most tasks take any)
        """Refuse a method's settings, if they would do harm on this task."""

    def close(self, task: Any) -> None:  # noqa: B027 (most tasks hold nothing)
        """Release what a task from `make` holds. The task may be inside wrappers."""

    def require(self, needs: str, offered: str) -> None:
        if needs != offered and (needs != ANY_ACTIONS or offered == BOARD_GAME):
            has = "is" if offered == BOARD_GAME else "has"
            raise UserError(f"this method needs {needs}, and {self.env} {has} {offered}")

    @cached_property
    def sample(self) -> Observation:
        """One observation, whose shapes give the networks' input sizes."""
        seen = peek(task := self.make(ANY_ACTIONS))
        self.close(task)
        return seen

    def apart(self) -> "Kind | None":
        """A kind that can be played without affecting training, or None if there is none."""
        return self

    def test_task(self, player: Player) -> Any:
        """The unwrapped task that a player is tested on."""
        return player.task.unwrapped

    def score(
        self, player: Player, episodes: int | None, seed: int, watch: Watch, **options: Any
    ) -> dict[str, Any]:
        """Evaluate a player on test episodes, whose seeds training never uses."""
        refuse_options(f"is not an option of {self.env}", **options)
        episodes = episodes or self.test_episodes
        return score_returns(player.task, player.policy, episodes, seed, watch, self.side_by_side)

    def picture(self, player: Player) -> Frame:
        """Draw the current state of the task's first episode."""
        if not hasattr(player.task.unwrapped, "render"):
            raise UserError(f"{self.env} doesn't draw itself: it has no render()")
        return player.task.unwrapped.render()

    def film(self, player: Player, seed: int, **options: Any) -> Iterator[Frame]:
        """Yield a frame for each step of one test episode."""
        refuse_options("is for navigation only", **options)
        player.task.reset(np.random.default_rng([seed, EVALUATION]), 1)
        yield self.picture(player)
        for _ in Rollout(player.task, 1).play(player.policy):
            yield self.picture(player)

    def translator(self, player: Player) -> Translator:
        """The translator with which `tinyiborm.policy` reads the user's observations."""
        return Translator()
