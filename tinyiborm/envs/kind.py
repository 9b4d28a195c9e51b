"""A kind of task needs a name and `make`. It may also bring options, scores, scripts and a film."""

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
    """Its fields are the task's options. A method may ignore none of them."""

    name: ClassVar[str]
    normalised: ClassVar[bool] = True  # False if its features and rewards already suit a network
    scripts: ClassVar[Mapping[str, Policy]] = {}  # hand-written policies, by name
    chooses_behaviour = True  # False if its behaviour only repeats an agent's own observations
    test_episodes = 100
    side_by_side = 50  # test episodes at once

    env: str = setting("navigation", "The task.")

    @classmethod
    def is_called(cls, name: str) -> bool:
        return name == cls.name

    @abstractmethod
    def make(self, needs: str = ANY_ACTIONS) -> Any:
        """The task to train on, for a method that `needs` this sort of task."""

    def make_for_run(self, needs: str, seed: int) -> Any:
        """As `make`, for a task that may draw something once for a whole run."""
        return self.make(needs)

    @property
    def user_task(self) -> Any:
        """The user's own object, if she handed one over in place of a name."""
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
        """One observation, to size things by."""
        seen = peek(task := self.make(ANY_ACTIONS))
        self.close(task)
        return seen

    def apart(self) -> "Kind | None":
        """This kind, for play that must leave training untouched. None if there can be none."""
        return self

    def test_task(self, player: Player) -> Any:
        """The unwrapped task that a player is tested on."""
        return player.task.unwrapped

    def score(
        self, player: Player, episodes: int | None, seed: int, watch: Watch, **options: Any
    ) -> dict[str, Any]:
        """Play episodes that training never draws."""
        refuse_options(f"is not an option of {self.env}", **options)
        episodes = episodes or self.test_episodes
        return score_returns(player.task, player.policy, episodes, seed, watch, self.side_by_side)

    def picture(self, player: Player) -> Frame:
        """The present moment of the task's first episode."""
        if not hasattr(player.task.unwrapped, "render"):
            raise UserError(f"{self.env} doesn't draw itself: it has no render()")
        return player.task.unwrapped.render()

    def film(self, player: Player, seed: int, **options: Any) -> Iterator[Frame]:
        """One test episode, step by step."""
        refuse_options("is for navigation only", **options)
        player.task.reset(np.random.default_rng([seed, EVALUATION]), 1)
        yield self.picture(player)
        for _ in Rollout(player.task, 1).play(player.policy):
            yield self.picture(player)

    def translator(self, player: Player) -> Translator:
        """For `tinyiborm.policy`."""
        return Translator()
