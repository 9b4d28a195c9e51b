"""IBORM (Jin, Wei, Yuan and Zhang, 2021): SMADQN, with teammates seen through a bottleneck.

SMADRON adds an encoder and a classifier to SMADQN. IBORM adds two information terms to SMADRON.
Start at `Iborm.update`. The networks and equation (8) are in readers.py, hindsight is in smadqn.py,
and the TD target and the loop are in dqn.py.
"""

from dataclasses import dataclass
from typing import ClassVar

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mine import Estimator
from tinyiborm.engine.ops import one_hot, softmax
from tinyiborm.engine.optim import soft_update
from tinyiborm.envs.protocol import Task
from tinyiborm.methods.base import Config
from tinyiborm.methods.readers import (
    BottleneckReader,
    CodeReader,
    EncoderSettings,
    InformationSettings,
    Reader,
)
from tinyiborm.methods.smadqn import Smadqn, SmadqnConfig


@dataclass
class SmadronConfig(EncoderSettings, SmadqnConfig):
    pass


@dataclass
class IbormConfig(InformationSettings, SmadronConfig):
    pass


class Smadron(Smadqn):
    """Q-learning that sees a latent code of each teammate, trained to predict its action."""

    config_type: ClassVar[type[Config]] = SmadronConfig
    config: SmadronConfig
    losses: tuple[str, ...] = ("td_loss", "cross_entropy")
    reader_type: ClassVar[type[Reader]] = CodeReader
    reader: CodeReader
    authors_view = False

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        if teammates:
            self.losses += tuple(name for name in self.reader.losses if name not in self.losses)
        return super().build_encoder(teammates, features)

    def beliefs(self, task: Task) -> Array:
        """(E, L, J, actions): each learner's probabilities for its teammates' last actions."""
        z = self.encode(self.params, task.observe().behaviour)
        return softmax(self.reader.classify(self.params, z))

    def loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Arrays:
        """The TD loss, and what the reader adds: for IBORM, the other terms of equation (8)."""
        actions = one_hot(batch["teammate_actions"], self.task.actions)
        td_loss = self.td_loss(params, batch, z, y)  # equation (7)
        terms = self.reader.loss(params, batch["next_behaviour"], actions, z, td_loss)
        return terms | {"td_loss": td_loss}


class Iborm(Smadron):
    """Q-learning that sees teammates through an information bottleneck."""

    config_type: ClassVar[type[Config]] = IbormConfig
    config: IbormConfig
    saved = (*Smadron.saved, "estimators")
    reader_type: ClassVar[type[Reader]] = BottleneckReader
    reader: BottleneckReader

    def __init__(self, config: IbormConfig, task: Task) -> None:
        super().__init__(config, task)
        self.estimators = self.reader.estimators

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        """SMADRON's networks, and an estimator for each information term."""
        if teammates:
            self.reader.measure(self.make_estimator)
        return super().build_encoder(teammates, features)

    def make_estimator(self, name: str, features: int) -> Estimator:
        """Make an estimator of the information between z and the "observation" or the "action"."""
        return self.reader.make_estimator(name, features)

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        """Lines 12 to 16 of Algorithm 1. The behaviour seen at t + 1 shows the actions at t."""
        behaviour = batch["next_behaviour"]
        actions = one_hot(batch["teammate_actions"], self.task.actions)

        def objective(params: Arrays) -> Arrays:
            z = self.encode(params, behaviour)  # line 12
            y = self.td_target(batch, stop_gradient(z))  # line 13
            self.reader.fit(behaviour, actions, z)  # line 14
            return self.loss(params, batch, z, y)  # equation (8)

        terms, grads = differentiate(objective, self.params)
        self.optimizer.step(self.params, grads, learning_rate)  # line 15
        soft_update(self.target, self.params, self.config.target_rate)  # line 16
        return terms
