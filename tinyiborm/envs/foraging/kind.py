"""Foraging as a kind of task, with its setting, its scripted players and its rendering."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, Array
from tinyiborm.common.settings import setting
from tinyiborm.envs.foraging.drawing import draw
from tinyiborm.envs.foraging.rules import HORIZON, Rules
from tinyiborm.envs.foraging.scripts import SCRIPTS
from tinyiborm.envs.foraging.task import Foraging
from tinyiborm.envs.foraging.translator import PackageTranslator
from tinyiborm.envs.foraging.views import VIEWS
from tinyiborm.envs.kind import DISCRETE, Frame, Kind, refuse_options
from tinyiborm.envs.protocol import Rollout

PLAYERS_AT_ONCE = 512  # the total number of players in all parallel episodes


def in_sight(task: Any, observer: int, beliefs: Array) -> dict[int, Array]:
    """One player's beliefs in the first episode, keyed by the number of each visible teammate."""
    pairs = zip(task.shown[0, observer], beliefs[0, observer], strict=True)
    return {teammate: belief for teammate, belief in pairs if teammate >= 0}


@dataclass
class ForagingKind(Kind):
    name, normalised, scripts, test_episodes = "foraging", False, SCRIPTS, 1000
    horizon = HORIZON

    view: str = setting(
        "relative",
        "What a player observes: offsets to foods and teammates (relative), or lbforaging's own "
        "observation (raw).",
        *VIEWS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.rules = Rules.named(self.env)
        self.side_by_side = PLAYERS_AT_ONCE // self.rules.players

    @classmethod
    def is_called(cls, name: str) -> bool:
        return name.partition("-")[0] == "foraging"

    def make(self, needs: str = DISCRETE) -> Foraging:
        self.require(needs, DISCRETE)
        return Foraging(self.rules, self.view)

    def film(
        self, player: Any, seed: int, beliefs: Callable[[], Array] | None = None, **options: Any
    ) -> Iterator[Frame]:
        refuse_options("is for navigation only", **options)
        task, foods, players = player.task.seating, [], []
        player.task.reset(np.random.default_rng([seed, EVALUATION]), 1)
        roles = task.partners and (task.seats[0], task.partners[task.drawn[0]].name)
        observer = task.seats[0] if task.partners else 0

        def frame(believed: Any) -> Frame:
            foods.append(task.foods[0])
            players.append(task.players[0])
            return partial(draw, self.rules, np.array(foods), np.array(players), roles, believed)

        yield frame(beliefs and (observer, {}, {}))
        for _, step in Rollout(player.task, 1).play(player.policy):
            teammates, actions = task.shown[0, observer], step.teammate_actions[0, observer]
            chosen = dict(zip(teammates, actions, strict=True))
            yield frame(beliefs and (observer, in_sight(task, observer, beliefs()), chosen))

    def translator(self, player: Any) -> PackageTranslator:
        return PackageTranslator(player.task.unwrapped)
