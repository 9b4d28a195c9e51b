"""Teammate encoders, which we call readers. The Q-learners and PPO use the same readers.

A reader turns a teammate's behaviour x into a latent code z, and says what a policy is shown of z.
A reader that learns takes the teammate's action a as its label, and needs a only in training.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.common.settings import Settings, setting
from tinyiborm.engine.autodiff import stop_gradient
from tinyiborm.engine.mine import Estimator, Mine, Unmeasured
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import cross_entropy, softmax, squash


@dataclass
class EncoderSettings(Settings):
    code_size: int = setting(16, "Size of the latent code z.", 1, 256)
    code_activation: str = setting("tanh", "The encoder's last activation.", "tanh", "relu")
    code_scale: float = setting(1.0, "Multiplies z, after the encoder's activation.", 0, 1000)


@dataclass
class InformationSettings(Settings):
    lambda2: float = setting(0.001, "Weight of I(observation; z), which is minimised.", 0, 10_000)
    lambda3: float = setting(0.1, "Weight of I(z; action), which is maximised.", 0, 10_000)
    mine_learning_rate: float = setting(0.001, "Adam's step size for the MINE critics.", 0, 10)


class Reader:
    """The simplest reader, which passes the raw behaviour on unchanged. SMADQN uses it."""

    shows: ClassVar[str] = "raw behaviour"  # for reports
    losses: tuple[str, ...] = ()

    def __init__(self, config: Any, features: int, actions: int, rng: np.random.Generator) -> None:
        self.config, self.features, self.actions, self.rng = config, features, actions, rng
        self.estimators: dict[str, Estimator] = {}

    def init(self) -> Arrays:
        """The initial weights of the reader's networks."""
        return {}

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        """Encode (..., J, features) behaviour as z. All J teammates share one encoder."""
        return behaviour

    def shown(self, params: Arrays, z: Array) -> Array:
        """What the policy reads."""
        return z

    def fit(self, behaviour: Array, actions: Array, z: Array) -> None:
        """Train the parts of the reader that have a loss of their own, such as MINE's critics."""

    def loss(
        self, params: Arrays, behaviour: Array, actions: Array, z: Array, rl_loss: Array
    ) -> Arrays:
        """A method's reinforcement learning loss, with whatever the reader adds to it.

        z is the code of `behaviour`, and `actions` are the teammates' one-hot actions.
        """
        return {"loss": rl_loss}


class CodeReader(Reader):
    """The paper's Figure 1: an encoder, and a classifier that predicts the action from z."""

    shows = "a code"
    losses: tuple[str, ...] = ("cross_entropy",)

    def __init__(self, config: Any, features: int, actions: int, rng: np.random.Generator) -> None:
        super().__init__(config, features, actions, rng)
        self.encoder = MLP(features, 32, config.code_size)
        self.classifier = MLP(config.code_size, 16, 32, actions)

    def init(self) -> Arrays:
        return {
            "encoder": self.encoder.init(self.rng),
            "classifier": self.classifier.init(self.rng),
        }

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        h = self.encoder(params["encoder"], behaviour)
        return squash(h, self.config.code_activation, self.config.code_scale)

    def classify(self, params: Arrays, z: Array) -> Array:
        """Logits of the action that each teammate took."""
        return self.classifier(params["classifier"], z)

    def classification(self, params: Arrays, z: Array, actions: Array) -> Array:
        """The classifier's cross-entropy, against the teammates' one-hot actions."""
        return cross_entropy(self.classify(params, z), actions)

    def loss(
        self, params: Arrays, behaviour: Array, actions: Array, z: Array, rl_loss: Array
    ) -> Arrays:
        classification = self.classification(params, z, actions)
        loss = classification + self.config.lambda1 * rl_loss
        return {"loss": loss, "cross_entropy": classification}


def equation_8(
    config: Any, classification: Array, rl_loss: Array, mi_observation: Array, mi_action: Array
) -> Array:
    """IBORM's loss.

    Its four terms ask z to predict the teammate's action, to help the policy, to forget the
    teammate's observation, and to keep the information about the teammate's action.
    """
    return (
        classification
        + config.lambda1 * rl_loss
        + config.lambda2 * mi_observation
        - config.lambda3 * mi_action
    )


class BottleneckReader(CodeReader):
    """IBORM's code, with an estimator for each of its two information terms."""

    def __init__(self, config: Any, features: int, actions: int, rng: np.random.Generator) -> None:
        super().__init__(config, features, actions, rng)
        self.estimators = {"observation": Unmeasured(), "action": Unmeasured()}

    def make_estimator(self, name: str, features: int) -> Estimator:
        """Make an estimator of the information between z and the "observation" or the "action"."""
        return Mine(self.rng, features + self.config.code_size, self.config.mine_learning_rate)

    def measure(self, make_estimator: Any) -> None:
        """Set up the two estimators, unless both information terms have the weight 0."""
        if self.config.lambda2 or self.config.lambda3:
            for name, size in (("observation", self.features), ("action", self.actions)):
                self.estimators[name] = make_estimator(name, size)
                self.losses += (f"mi_{name}",)

    def fit(self, behaviour: Array, actions: Array, z: Array) -> None:
        """Line 14 of Algorithm 1: the critics ω1 and ω2 each raise their lower bound."""
        self.estimators["observation"].fit(behaviour, stop_gradient(z))
        self.estimators["action"].fit(actions, stop_gradient(z))

    def information(self, behaviour: Array, actions: Array, z: Array) -> Arrays:
        """I(x; z) and I(z; a), with the critics frozen."""
        return {
            "mi_observation": self.estimators["observation"].estimate(behaviour, z),
            "mi_action": self.estimators["action"].estimate(actions, z),
        }

    def loss(
        self, params: Arrays, behaviour: Array, actions: Array, z: Array, rl_loss: Array
    ) -> Arrays:
        classification = self.classification(params, z, actions)
        information = self.information(behaviour, actions, z)
        loss = equation_8(self.config, classification, rl_loss, **information)
        return {"loss": loss, "cross_entropy": classification, **information}


class BeliefReader(CodeReader):
    """Shows only what the classifier believes, p(a | x).

    This belief keeps everything that x says about a, and no other such code keeps less of x. So the
    belief is the optimum of IBORM's two information terms.
    """

    shows = "beliefs"

    def shown(self, params: Arrays, z: Array) -> Array:
        """The belief passes no gradient, so rewards can't teach the encoder who a teammate is."""
        weights = {"classifier": stop_gradient(params["classifier"])}
        return softmax(self.classify(weights, stop_gradient(z)))


class VariationalReader(CodeReader):
    """A noisy code (Alemi et al., 2017): the classifier is shown μ(x) + ε, with ε from N(0, I)."""

    losses = ("cross_entropy", "rate")

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        """μ(x), with no activation. A large μ stands out from the noise, but raises the rate."""
        return self.encoder(params["encoder"], behaviour)

    def shown(self, params: Arrays, z: Array) -> Array:
        """The policy sees μ without noise, since noise keeps a team from finding a convention."""
        return self.config.code_scale * z

    def noise(self, shape: tuple[int, ...]) -> Array:
        return self.rng.standard_normal(shape, np.float32)

    def classification(self, params: Arrays, z: Array, actions: Array) -> Array:
        return super().classification(params, z + self.noise(z.shape), actions)

    def loss(
        self, params: Arrays, behaviour: Array, actions: Array, z: Array, rl_loss: Array
    ) -> Arrays:
        """Equation (8), with the rate in place of I(x; z).

        There is no separate term for I(z; a), because lowering the cross-entropy already raises a
        lower bound on it.
        """
        classification, rate = self.classification(params, z, actions), rate_of(z)
        loss = classification + self.config.lambda1 * rl_loss + self.config.lambda2 * rate
        return {"loss": loss, "cross_entropy": classification, "rate": rate}


def rate_of(mu: Array) -> Array:
    """An upper bound on I(x; μ + ε), which is exact if μ's units are independent Gaussians.

    It is E KL(N(μ, I) ‖ r) = ½ Σ ln(1 + E μ²), for the prior r = N(0, 1 + E μ²).
    """
    rows = mu.reshape(-1, mu.shape[-1])
    power = anp.sum(rows * rows, 0) / max(1, len(rows))  # for each unit
    return anp.sum(anp.log1p(power)) / 2
