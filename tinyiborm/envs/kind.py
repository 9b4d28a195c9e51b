"""A kind of task owns its options, its defaults for learners, its scores and its picture."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from tinyiborm.common import Array, UserError
from tinyiborm.common.settings import Settings, flag, setting
from tinyiborm.envs.returns import describe_returns, score_returns

DISCRETE, CONTINUOUS, BOARD_GAME = "discrete actions", "continuous actions", "a board game"

Frame = Array | Callable[[Any], None]  # RGB pixels, or a function that draws on an empty Figure
Watch = Callable[[int, int, str], None]  # told how much is done, of how much, and of what


class Actor(Protocol):
    """A trained method in the user's own loop. It takes and gives the environment's own forms."""

    def reset(self) -> None: ...

    def __call__(self, observations: Any, infos: Any = None) -> Any: ...


def refuse_options(reason: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise UserError(f"{flag(name)} {reason}")


@dataclass
class Kind(Settings, ABC):
    """Its fields are the task's options. A method may ignore none of them.

    A `player` below is a trained method: it has the `task` that it was handed, and a `policy`.
    """

    title: ClassVar[str] = ""  # heads its options in --help
    side_by_side = 50  # test episodes at once

    env: str = setting("navigation", "The task.")

    @staticmethod
    @abstractmethod
    def is_called(name: str) -> bool: ...

    @abstractmethod
    def make(self, needs: str = DISCRETE, authors_view: bool = False) -> Any:
        """The task to train on. Only navigation has a view from the authors' code."""

    def close(self, task: Any) -> None:  # noqa: B027 (most tasks hold nothing)
        """Release what a task from `make` holds."""

    def require(self, needs: str, offered: str) -> None:
        if needs != offered:
            has = "is" if offered == BOARD_GAME else "has"
            raise UserError(f"this method needs {needs}, and {self.env} {has} {offered}")

    def defaults(self, family: str) -> dict[str, Any]:
        """Settings under which a family of methods, such as "q-learning", learns here."""
        return {}

    def caveat(self, family: str) -> str:
        """What a user should hear before such a run starts, if anything."""
        return ""

    def score(
        self, player: Any, episodes: int | None, seed: int, watch: Watch, **options: Any
    ) -> dict[str, Any]:
        """Play greedily, on episodes that training never draws."""
        refuse_options(f"is not an option of {self.env}", **options)
        episodes = episodes or 100
        return score_returns(player.task, player.policy, episodes, seed, watch, self.side_by_side)

    @staticmethod
    def describe(name: str, scores: dict[str, Any]) -> str:
        return describe_returns(name, scores)

    @abstractmethod
    def film(self, player: Any, seed: int, **options: Any) -> Iterable[Frame]:
        """One test episode, step by step."""

    @abstractmethod
    def actor(self, player: Any) -> Actor: ...
