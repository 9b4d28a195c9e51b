"""Foraging's option, the learners' defaults on it, its scores and its film."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION
from tinyiborm.common.settings import setting
from tinyiborm.envs.foraging.actor import PackageActor
from tinyiborm.envs.foraging.drawing import draw
from tinyiborm.envs.foraging.rules import Rules
from tinyiborm.envs.foraging.scripts import SCRIPTS
from tinyiborm.envs.foraging.task import Foraging
from tinyiborm.envs.foraging.views import VIEWS
from tinyiborm.envs.kind import DISCRETE, Frame, Kind, Watch, refuse_options
from tinyiborm.envs.protocol import Rollout, peek

TEST_EPISODES = 1000
PLAYERS_AT_ONCE = 512  # in all the episodes that run side by side
REPLAY_BYTES = 100e6  # many players and foods get a shorter replay
TEAM = {"steps": 1_000_000, "team_reward": True, "gamma": 0.9}
Q_LEARNING = TEAM | {
    "hindsight": False,
    "double": True,
    "epsilon": 0.05,
    "exploration": 0.1,
    "learning_rate": 0.003,
    "anneal": 1.0,
    "reward_scale": 10.0,
    "target_rate": 0.1,
    "batch_size": 256,
    "replay_size": 50_000,
    "update_every": 128,
    "warmup": 2000,
    "hidden1": 64,
    "hidden2": 64,
}
# The network has to work offsets out for itself, which takes more units and more updates.
ON_RAW_VIEW = {
    "learning_rate": 0.0015,
    "reward_scale": 100.0,
    "replay_size": 400_000,
    "update_every": 24,
    "hidden1": 128,
    "hidden2": 128,
}
A2C = TEAM | {"side_by_side": 128, "n_step": 5, "learning_rate": 0.01, "reward_scale": 10.0}


@dataclass
class ForagingKind(Kind):
    title = "foraging"
    scripts = SCRIPTS

    view: str = setting("relative", "What a player sees; raw is lbforaging's own.", *VIEWS)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.rules = Rules.named(self.env)
        self.side_by_side = PLAYERS_AT_ONCE // self.rules.players

    @staticmethod
    def is_called(name: str) -> bool:
        return name.partition("-")[0] == "foraging"

    def make(self, needs: str = DISCRETE, authors_view: bool = False) -> Foraging:
        self.require(needs, DISCRETE)
        return Foraging(self.rules, self.view)

    def defaults(self, family: str) -> dict[str, Any]:
        raw = self.view == "raw"
        alone: dict[str, Any] = Q_LEARNING | (ON_RAW_VIEW if raw else {})
        row_bytes = 2 * sum(part[0, 0].nbytes for part in peek(self.make()))
        alone["replay_size"] = min(alone["replay_size"], int(REPLAY_BYTES / row_bytes))
        # A team's transition holds one for each player, so this gives a team as much data.
        team = {name: alone[name] // self.rules.players for name in ("batch_size", "replay_size")}
        return {
            "q-learning": alone | {"side_by_side": self.side_by_side},
            "team q-learning": team | ({} if raw else {"learning_rate": 0.01}),
            "a2c": A2C,
        }.get(family, {})

    def score(
        self, player: Any, episodes: int | None, seed: int, watch: Watch, **options: Any
    ) -> dict[str, Any]:
        return super().score(player, episodes or TEST_EPISODES, seed, watch, **options)

    def film(self, player: Any, seed: int, **options: Any) -> Iterator[Frame]:
        refuse_options("is for navigation only", **options)
        task, foods, players = player.task, [], []
        task.reset(np.random.default_rng([seed, EVALUATION]), 1)
        for _ in chain(["the start"], Rollout(task, 1).play(player.policy)):
            foods.append(task.foods[0])
            players.append(task.players[0])
            yield partial(draw, self.rules, np.array(foods), np.array(players))

    def actor(self, player: Any) -> PackageActor:
        return PackageActor(player)
