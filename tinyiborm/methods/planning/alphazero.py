"""AlphaGo Zero (Silver et al., 2017): one network, taught by its own search in self-play."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import cross_entropy, squared_error, tanh
from tinyiborm.engine.optim import Adam, annealed, copy
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.games.position import Position, features
from tinyiborm.methods.base import Method, Rows, setting
from tinyiborm.methods.planning.base import GameConfig, GameMethod
from tinyiborm.methods.planning.search import Evaluator
from tinyiborm.methods.planning.selfplay import augmented, duel, search_player, self_play

# The gate is a match between the new network and the best network so far. It uses little search,
# because a deep search would hide the difference between the networks.
GATE_GAMES, GATE_SIMULATIONS = 100, 2
# On average, each position is trained on this many times: four times in each of 8 symmetries.
REUSE = 32


@dataclass
class AlphaZeroConfig(GameConfig):
    families = GameConfig.families | {"alphazero"}

    games: int = setting(2400, "Games of self-play.", 1, 10_000_000)
    side_by_side: int = setting(24, "Number of games that are played in parallel.", 2, 256)
    train_simulations: int = setting(32, "Simulations for each move of a training game.", 2, 10_000)
    gate_every: int = setting(5, "Rounds between matches of the new network and the best.", 1, 1000)
    weight_decay: float = setting(1e-4, "c, the weight of ‖θ‖².", 0, 1)


class AlphaZero(GameMethod):
    """One network, taught by its own search in self-play."""

    config_type = AlphaZeroConfig
    config: AlphaZeroConfig
    saved = (*Method.saved, "best", "optimizer", "replay")
    losses = ("value_loss", "policy_loss")

    def __init__(self, config: AlphaZeroConfig, task: Any) -> None:
        super().__init__(config, task)
        self.network = MLP(*self.sizes, self.game.actions + 1)
        self.params = {"network": self.network.init(self.rng, last_scale=0.01)}
        # The best weights so far play the games. `params` replaces them only by winning a match.
        self.best = copy(self.params)
        self.optimizer, self.replay = Adam(self.params), Replay(config.replay_size)
        self.total = config.games

    def heads(self, params: Arrays, boards: Array) -> tuple[Array, Array]:
        """(p, v) = f_θ(s), with p as logits."""
        outputs = self.network(params["network"], boards)
        return outputs[:, :-1], tanh(outputs[:, -1])

    def judge(self, params: Arrays, positions: list[Position]) -> tuple[Array, Array]:
        return self.heads(params, features(positions))

    def logits(self, positions: list[Position]) -> Array:
        return self.judge(self.best, positions)[0]

    def evaluator(self, rng: np.random.Generator) -> Evaluator:
        return partial(self.judge, self.best)

    def loss(self, params: Arrays, batch: Arrays) -> Arrays:
        """(z - v)² - πᵀ log p + c ‖θ‖²."""
        logits, values = self.heads(params, batch["features"])
        value_loss = squared_error(values, batch["outcome"])
        policy_loss = cross_entropy(logits, batch["policy"])
        norm = anp.dot(params["network"], params["network"])
        loss = value_loss + policy_loss + self.config.weight_decay * norm
        return {"loss": loss, "value_loss": value_loss, "policy_loss": policy_loss}

    def update(self) -> Arrays:
        batch = augmented(self.game, self.replay.sample(self.rng, self.config.batch_size), self.rng)
        terms, grads = differentiate(lambda params: self.loss(params, batch), self.params)
        rate = annealed(self.config.learning_rate, self.done / self.total, 1.0)
        self.optimizer.step(self.params, grads, rate)
        return terms

    def gate(self) -> float:
        """Match the new network against the best, and keep the winner.

        Returns the new network's score, from 0 to 1.
        """
        new, best = (
            search_player(partial(self.judge, p), GATE_SIMULATIONS)
            for p in (self.params, self.best)
        )
        margin = duel(self.game, new, best, GATE_GAMES, 2, self.rng).mean()
        if margin > 0:
            self.best = copy(self.params)
        return float(margin + 1) / 2

    def train(self) -> Rows:
        config = self.config
        while self.done < self.total:
            games = min(config.side_by_side, self.total - self.done)
            player = search_player(self.evaluator(self.rng), config.train_simulations, self.rng)
            rows = self_play(self.varied_starts(games), player)
            self.replay.add(**rows)
            count = math.ceil(REUSE * len(rows["outcome"]) / config.batch_size)
            updates = [self.update() for _ in range(count)]
            self.done += games
            due = self.done == self.total or self.done % (games * config.gate_every) == 0
            gate = {"gate_score": self.gate() if due else math.nan}
            yield self.strength(due) | gate | self.mean_losses(updates)
