"""IBORM (Jin, Wei, Yuan and Zhang, 2021): SMADQN, with teammates seen through a bottleneck."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.mine import Critic
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import cross_entropy, one_hot, tanh, weighted_sum
from tinyiborm.methods.base import Config, setting
from tinyiborm.methods.smadqn import Smadqn, SmadqnConfig

TERMS = ("cross_entropy", "mi_observation", "mi_action")


@dataclass
class BottleneckConfig(Config):
    lambda1: float = setting(10.0, "Weight of the reinforcement learning term.", 0, 10_000)
    lambda2: float = setting(0.001, "Weight of I(observation; z), pushed down.", 0, 10_000)
    lambda3: float = setting(0.1, "Weight of I(z; action), pushed up.", 0, 10_000)
    code_size: int = setting(16, "Size of the behaviour code z.", 1, 256)
    code_activation: str = setting("tanh", "The encoder's last activation.", "tanh", "relu")
    code_scale: float = setting(1.0, "A factor on z, after that activation.", 0, 1000)
    mine_learning_rate: float = setting(0.001, "Adam's step size for the MINE critics.", 0, 10)


class Bottleneck:
    """The encoder, the classifier and both MINE critics (the paper's figures 1 and 2)."""

    saved = ("critics",)

    def __init__(
        self, config: BottleneckConfig, rng: np.random.Generator, features: int, classes: int
    ) -> None:
        self.config, self.rng = config, rng
        self.encoder = MLP(features, 32, config.code_size)
        self.classifier = MLP(config.code_size, 16, 32, classes)
        sizes = {"observation": features, "action": classes}
        self.critics = {name: Critic(rng, n + config.code_size, 32) for name, n in sizes.items()}
        self.active = bool(config.lambda2 or config.lambda3)

    def init(self) -> Arrays:
        return {name: getattr(self, name).init(self.rng) for name in ("encoder", "classifier")}

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        h = self.encoder(params["encoder"], behaviour)
        z = tanh(h) if self.config.code_activation == "tanh" else h * (h > 0)
        return self.config.code_scale * z

    def classify(self, params: Arrays, z: Array) -> Array:
        """Logits of the action that each teammate took."""
        return self.classifier(params["classifier"], z)

    def fit_critics(self, params: Arrays, behaviour: Array, actions: Array) -> None:
        """Lines 12 and 14. The critics then stay frozen while equation (8) is minimised."""
        if self.active:
            z = self.encode(params, behaviour)
            self.critics["observation"].fit(behaviour, z, self.config.mine_learning_rate)
            self.critics["action"].fit(
                actions.reshape(*z.shape[:-1], -1), z, self.config.mine_learning_rate
            )

    def loss(
        self, params: Arrays, behaviour: Array, z: Array, actions: Array, rl_loss: Array
    ) -> Arrays:
        """Equation (8). `actions` are the one-hot actions that `behaviour` shows."""
        config = self.config
        classify = cross_entropy(self.classify(params, z), actions)
        if not self.active:
            loss = weighted_sum((1, classify), (config.lambda1, rl_loss))
            return {"loss": loss, "cross_entropy": classify}
        kept = self.critics["observation"].bound(behaviour, z)  # I(φ; z)
        useful = self.critics["action"].bound(actions.reshape(*z.shape[:-1], -1), z)  # I(z; a)
        loss = weighted_sum(
            (1, classify),
            (config.lambda1, rl_loss),
            (config.lambda2, kept),
            (-config.lambda3, useful),
        )
        return {
            "loss": loss,
            "cross_entropy": classify,
            "mi_observation": kept,
            "mi_action": useful,
        }

    @property
    def terms(self) -> tuple[str, ...]:
        return TERMS if self.active else TERMS[:1]


@dataclass
class IbormConfig(BottleneckConfig, SmadqnConfig):
    pass


class Iborm(Smadqn):
    config_type: ClassVar[type[Config]] = IbormConfig
    config: IbormConfig
    saved = (*Smadqn.saved, "bottleneck")
    authors_view = False

    def build_encoder(self, features: int) -> Arrays:
        self.bottleneck = Bottleneck(self.config, self.rng, features, self.task.actions)
        self.losses = ("td_loss", *self.bottleneck.terms)
        return self.bottleneck.init()

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        return self.bottleneck.encode(params, behaviour)

    def loss(self, params: Arrays, batch: Arrays) -> Arrays:
        behaviour, actions = self.evidence(batch)
        z = self.encode(params, behaviour)
        td_loss = self.td_loss(params, batch, z)
        return {"td_loss": td_loss} | self.bottleneck.loss(params, behaviour, z, actions, td_loss)

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        """The interlaced update: first the critics, then everything else."""
        self.bottleneck.fit_critics(self.params, *self.evidence(batch))
        return super().update(batch, learning_rate)

    def evidence(self, batch: Arrays) -> tuple[Array, Array]:
        """The behaviour seen at t + 1, and its label: the teammates' actions at t."""
        return batch["next_behaviour"], one_hot(batch["teammate_actions"], self.task.actions)


@dataclass
class SmadronConfig(IbormConfig):
    """SMADRON is IBORM without the two information terms."""

    lambda2: float = field(default=0.0, init=False)
    lambda3: float = field(default=0.0, init=False)
    mine_learning_rate: float = field(default=0.0, init=False)


class Smadron(Iborm):
    config_type = SmadronConfig
