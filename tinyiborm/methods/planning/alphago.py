"""AlphaGo (Silver et al., 2016): imitate, improve by self-play, fit a value, then search.

The "expert" is plain rollout search. No human games are used.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import cross_entropy, log_softmax, mean, row_sum, squared_error, tanh
from tinyiborm.engine.optim import Adam
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.games.position import Position, features
from tinyiborm.methods.base import Method, Rows, setting
from tinyiborm.methods.planning.base import GameConfig, GameMethod
from tinyiborm.methods.planning.search import Evaluator, rollout, rollout_evaluator
from tinyiborm.methods.planning.selfplay import augmented, network_player, search_player, self_play

# Games between two checkpoints. The expert's games are slow, so it plays one at a time.
EXPERT_ROUND, SELF_PLAY_ROUND = 1, 64
REINFORCE_RATE = 0.1  # A game's outcome is a noisy signal, so REINFORCE takes smaller steps.


@dataclass
class AlphaGoConfig(GameConfig):
    families = GameConfig.families | {"alphago"}

    expert_games: int = setting(400, "Games of rollout search to imitate.", 1, 1_000_000)
    train_simulations: int = setting(
        100, "Simulations for each move of a training game.", 2, 10_000
    )
    games: int = setting(6400, "Games of self-play.", 1, 10_000_000)
    value_games: int = setting(6400, "Games that the value network is fitted to.", 1, 10_000_000)
    mix: float = setting(0.5, "λ, the rollout's share of a leaf's value.", 0, 1)


class AlphaGo(GameMethod):
    """Imitation, self-play and a value network, put together by search."""

    config_type = AlphaGoConfig
    config: AlphaGoConfig
    saved = (*Method.saved, "optimizers", "expert_moves", "own_moves")
    losses = ("imitation_loss", "reinforce_loss", "value_loss")

    def __init__(self, config: AlphaGoConfig, task: Any) -> None:
        super().__init__(config, task)
        self.policy_network, self.value = MLP(*self.sizes, self.game.actions), MLP(*self.sizes, 1)
        networks = {
            "imitation": self.policy_network,
            "reinforce": self.policy_network,
            "value": self.value,
        }
        self.params = {name: network.init(self.rng, 0.01) for name, network in networks.items()}
        self.optimizers = {name: Adam({name: value}) for name, value in self.params.items()}
        self.expert_moves, self.own_moves = Replay(config.replay_size), Replay(config.replay_size)
        self.total = config.expert_games + config.games + config.value_games

    def logits(self, positions: list[Position]) -> Array:
        return self.policy_network(self.params["reinforce"], features(positions))

    def values(self, params: Arrays, boards: Array) -> Array:
        return tanh(row_sum(self.value(params["value"], boards)))

    def evaluator(self, rng: np.random.Generator) -> Evaluator:
        """A leaf's value is (1 - λ) v(s) + λ z, where z is the outcome of a random game.

        The priors come from the imitation network, which spreads its probability over more moves
        than the network that REINFORCE has trained.
        """

        def evaluator(positions: list[Position]) -> tuple[Array, Array]:
            boards, mix = features(positions), self.config.mix
            outcomes = np.array([rollout(position, rng) for position in positions])
            values = (1 - mix) * self.values(self.params, boards) + mix * outcomes
            return self.policy_network(self.params["imitation"], boards), values

        return evaluator

    def imitation_loss(self, params: Arrays, batch: Arrays) -> Array:
        return cross_entropy(
            self.policy_network(params["imitation"], batch["features"]), batch["policy"]
        )

    def reinforce_loss(self, params: Arrays, batch: Arrays) -> Array:
        """-z log p(a | s), among the legal moves."""
        log_p = log_softmax(
            self.policy_network(params["reinforce"], batch["features"]) + batch["barred"]
        )
        return -mean(row_sum(log_p * batch["policy"]) * batch["outcome"])

    def value_loss(self, params: Arrays, batch: Arrays) -> Array:
        return squared_error(self.values(params, batch["features"]), batch["outcome"])

    def descend(self, name: str, batch: Arrays, rate: float = 1.0) -> float:
        loss = partial(getattr(self, f"{name}_loss"), batch=batch)
        terms, grads = differentiate(lambda p: {"loss": loss(p)}, {name: self.params[name]})
        self.optimizers[name].step(self.params, grads, rate * self.config.learning_rate)
        return float(terms["loss"])

    def fit(self, name: str, replay: Replay, rows: Arrays, reuse: int) -> float:
        """Learn from each new row about `reuse` times, mixed with the older ones."""
        replay.add(**rows)
        size = self.config.batch_size
        count = math.ceil(reuse * len(rows["outcome"]) / size)
        batches = (
            augmented(self.game, replay.sample(self.rng, size), self.rng) for _ in range(count)
        )
        return float(np.mean([self.descend(name, batch) for batch in batches]))

    def imitation_stage(self, games: int) -> float:
        expert = search_player(rollout_evaluator(self.rng), self.config.train_simulations)
        rows = self_play(self.varied_starts(games), expert)
        loss = self.fit("imitation", self.expert_moves, rows, reuse=64)
        # The next stage starts from these weights.
        self.params["reinforce"] = self.params["imitation"].copy()
        return loss

    def reinforce_stage(self, games: int) -> float:
        rows = self_play(self.varied_starts(games), network_player(self.logits, self.rng))
        return self.descend("reinforce", rows, REINFORCE_RATE)

    def value_stage(self, games: int) -> float:
        rows = self_play(self.varied_starts(games), network_player(self.logits, self.rng))
        # With more reuse, the network would learn games by heart.
        return self.fit("value", self.own_moves, rows, reuse=2)

    def train(self) -> Rows:
        config = self.config
        stages = (
            ("imitation", config.expert_games, EXPERT_ROUND),
            ("reinforce", config.expert_games + config.games, SELF_PLAY_ROUND),
            ("value", self.total, SELF_PLAY_ROUND),
        )
        for name, end, size in stages:
            while self.done < end:
                games = min(size, end - self.done)
                loss = getattr(self, f"{name}_stage")(games)
                self.done += games
                due = name != "value" and (end - self.done) % (20 * size) < size
                yield self.strength(due) | self.mean_losses([]) | {f"{name}_loss": loss}
