"""IBORM (Jin, Wei, Yuan and Zhang, 2021): SMADQN, with teammates seen through a bottleneck.

SMADRON adds an encoder and a classifier to SMADQN, and IBORM adds two information terms to that.
Start at `Iborm.update`. Hindsight is in smadqn.py, and the TD target and the loop in dqn.py.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from tinyiborm.common import Array, Arrays
from tinyiborm.common.settings import Settings, setting
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mine import Estimator, Mine, Unmeasured
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import cross_entropy, one_hot, softmax, squash
from tinyiborm.engine.optim import soft_update
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.protocol import Task
from tinyiborm.methods import tuning
from tinyiborm.methods.base import Config
from tinyiborm.methods.smadqn import Smadqn, SmadqnConfig


@dataclass
class EncoderSettings(Settings):
    code_size: int = setting(16, "Size of the behaviour code z.", 1, 256)
    code_activation: str = setting("tanh", "The encoder's last activation.", "tanh", "relu")
    code_scale: float = setting(1.0, "A factor on z, after that activation.", 0, 1000)


@dataclass
class InformationSettings(Settings):
    lambda2: float = setting(0.001, "Weight of I(observation; z), pushed down.", 0, 10_000)
    lambda3: float = setting(0.1, "Weight of I(z; action), pushed up.", 0, 10_000)
    mine_learning_rate: float = setting(0.001, "Adam's step size for the MINE critics.", 0, 10)


@dataclass
class SmadronConfig(EncoderSettings, SmadqnConfig):
    def tuned(self, kind: Kind) -> dict[str, Any]:
        return tuning.preset(self.preset, kind)


@dataclass
class IbormConfig(InformationSettings, SmadronConfig):
    pass


class Smadron(Smadqn):
    """Q-learning that is shown a code z of each teammate's behaviour, which names its action."""

    config_type: ClassVar[type[Config]] = SmadronConfig
    config: SmadronConfig
    losses: tuple[str, ...] = ("td_loss", "cross_entropy")
    authors_view = False

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        """The networks of the paper's Figure 1."""
        self.encoder = MLP(features, 32, self.config.code_size)
        self.classifier = MLP(self.config.code_size, 16, 32, self.task.actions)
        return {
            "encoder": self.encoder.init(self.rng),
            "classifier": self.classifier.init(self.rng),
        }

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        """z = ENC(φ), for each teammate alike."""
        h = self.encoder(params["encoder"], behaviour)
        return squash(h, self.config.code_activation, self.config.code_scale)

    def classify(self, params: Arrays, z: Array) -> Array:
        """Logits of the action that each teammate took."""
        return self.classifier(params["classifier"], z)

    def beliefs(self, task: Task) -> Array:
        """(E, L, J, actions): what each learner makes of its teammates' last moves."""
        z = self.encode(self.params, task.observe().behaviour)
        return softmax(self.classify(self.params, z))

    def loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Arrays:
        """z should name the teammate's action, and serve G."""
        actions = one_hot(batch["teammate_actions"], self.task.actions)
        classification = cross_entropy(self.classify(params, z), actions)
        td_loss = self.td_loss(params, batch, z, y)
        loss = classification + self.config.lambda1 * td_loss
        return {"loss": loss, "td_loss": td_loss, "cross_entropy": classification}


def equation_8(
    config: Any, classification: Array, td_loss: Array, mi_observation: Array, mi_action: Array
) -> Array:
    """z should name the teammate's action, serve G, forget the observation, and keep the action."""
    return (
        classification
        + config.lambda1 * td_loss
        + config.lambda2 * mi_observation
        - config.lambda3 * mi_action
    )


class Iborm(Smadron):
    """Q-learning that sees teammates through an information bottleneck."""

    config_type: ClassVar[type[Config]] = IbormConfig
    config: IbormConfig
    saved = (*Smadron.saved, "estimators")

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        """SMADRON's networks, and an estimator for each information term."""
        self.estimators: dict[str, Estimator] = {}
        for name, size in (("observation", features), ("action", self.task.actions)):
            self.estimators[name] = Unmeasured()
            if teammates and (self.config.lambda2 or self.config.lambda3):
                self.estimators[name] = self.make_estimator(name, size)
                self.losses += (f"mi_{name}",)
        return super().build_encoder(teammates, features)

    def make_estimator(self, name: str, features: int) -> Estimator:
        """For the information between z and a teammate's "observation" or "action"."""
        return Mine(self.rng, features + self.config.code_size, self.config.mine_learning_rate)

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        """Lines 12 to 16 of Algorithm 1. The behaviour seen at t + 1 shows the actions at t."""
        behaviour = batch["next_behaviour"]
        actions = one_hot(batch["teammate_actions"], self.task.actions)

        def objective(params: Arrays) -> Arrays:
            z = self.encode(params, behaviour)  # line 12
            y = self.td_target(batch, stop_gradient(z))  # line 13
            self.estimators["observation"].fit(behaviour, stop_gradient(z))  # line 14: ω1
            self.estimators["action"].fit(actions, stop_gradient(z))  # line 14: ω2
            return self.loss(params, batch, z, y)

        terms, grads = differentiate(objective, self.params)
        self.optimizer.step(self.params, grads, learning_rate)  # line 15
        soft_update(self.target, self.params, self.config.target_rate)  # line 16
        return terms

    def loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Arrays:
        """The terms of equation (8), with the estimators frozen."""
        config, actions = self.config, one_hot(batch["teammate_actions"], self.task.actions)
        classification = cross_entropy(self.classify(params, z), actions)
        td_loss = self.td_loss(params, batch, z, y)  # equation (7)
        mi_observation = self.estimators["observation"].estimate(batch["next_behaviour"], z)
        mi_action = self.estimators["action"].estimate(actions, z)
        return {
            "loss": equation_8(config, classification, td_loss, mi_observation, mi_action),
            "td_loss": td_loss,
            "cross_entropy": classification,
            "mi_observation": mi_observation,
            "mi_action": mi_action,
        }
