"""What AlphaGo and AlphaGo Zero share: settings, varied starts, and ways to measure strength."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, Array, UserError
from tinyiborm.envs.games.position import Position, features
from tinyiborm.envs.kind import BOARD_GAME, Watch
from tinyiborm.methods.base import Config, Method, Row, setting
from tinyiborm.methods.planning.matches import fixed_opponent, match
from tinyiborm.methods.planning.search import Evaluator, rollout_evaluator
from tinyiborm.methods.planning.selfplay import (
    Player,
    duel,
    intuitive_player,
    openings,
    random_player,
    search_player,
)


@dataclass
class GameConfig(Config):
    simulations: int = setting(200, "Simulations for each move in evaluation and play.", 1, 10_000)
    learning_rate: float = setting(0.003, "The optimiser's step size.", 0, 10)
    batch_size: int = setting(128, "Transitions in an update.", 2, 1024)
    replay_size: int = setting(20_000, "Transitions kept for replay.", 2, 1_000_000)
    hidden1: int = setting(128, "Units in the first hidden layer.", 1, 2048)
    hidden2: int = setting(128, "Units in the second hidden layer.", 1, 2048)


class GameMethod(Method):
    config: GameConfig
    default_task, needs, unit = {"env": "tictactoe"}, BOARD_GAME, "games"

    def __init__(self, config: GameConfig, task: type[Position]) -> None:
        super().__init__(config, task)
        self.game = task
        self.sizes = features([self.game()]).shape[1], config.hidden1, config.hidden2

    @abstractmethod
    def logits(self, positions: list[Position]) -> Array:
        """The bare network's preferences."""

    @abstractmethod
    def evaluator(self, rng: np.random.Generator) -> Evaluator:
        """What the finished player searches with."""

    def varied_starts(self, games: int) -> list[Position]:
        """Random openings of random length, so that play meets positions off its beaten path."""
        return openings(self.game, self.rng.integers(self.game.side + 2, size=games), self.rng)

    def strength(self, measure: bool) -> Row:
        """The bare network's score (a draw is a half) against two fixed opponents."""
        rollouts = search_player(rollout_evaluator(self.rng), simulations=16)
        opponents = {"score_vs_random": random_player(self.rng), "score_vs_rollouts": rollouts}
        ours = intuitive_player(self.logits)
        return {
            name: (duel(self.game, ours, theirs, 20, 2, self.rng).mean() + 1) / 2
            if measure
            else np.nan
            for name, theirs in opponents.items()
        }

    def player(self, rng: np.random.Generator) -> Player:
        return search_player(self.evaluator(rng), self.config.simulations)

    def match(
        self, opponent: "str | Method", games: int, seed: int, watch: Watch
    ) -> dict[str, Any]:
        """Against another trained method, or random, perfect or mcts."""
        rng = np.random.default_rng([seed, EVALUATION])
        if isinstance(opponent, str):
            theirs = fixed_opponent(opponent, self.game, self.config.simulations, rng)
        elif isinstance(opponent, GameMethod) and opponent.game is self.game:
            theirs = opponent.player(rng)
        else:
            raise UserError("the opponent doesn't play the same game")
        return match(
            self.game, self.player(rng), intuitive_player(self.logits), theirs, games, rng, watch
        )
