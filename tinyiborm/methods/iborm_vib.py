"""IBORM with a variational bottleneck (Alemi et al., 2017): our extension.

MINE bounds I(x; z) from below, so an encoder that pushes it down may only fool the critic. Here
the code is z = μ(x) + ε, with ε from N(0, I), and that noise gives a bound from above.
"""

from dataclasses import dataclass, field
from typing import ClassVar

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.mine import Estimator, Unmeasured
from tinyiborm.engine.ops import cross_entropy, one_hot
from tinyiborm.methods.base import setting
from tinyiborm.methods.iborm import Iborm, IbormConfig


class Rate:
    """An upper bound on I(x; μ + ε), which is exact if μ's units are independent Gaussians."""

    saved: ClassVar[tuple[str, ...]] = ()

    def fit(self, x: Array, z: Array) -> None:
        """There is no critic: the best prior has a closed form."""

    def estimate(self, x: Array, z: Array) -> Array:
        """E KL(N(μ, I) ‖ r) = ½ Σ ln(1 + E μ²), for the prior r = N(0, 1 + E μ²). `z` is μ."""
        rows = z.reshape(-1, z.shape[-1])
        power = anp.sum(rows * rows, 0) / len(rows)  # for each unit
        return anp.sum(anp.log1p(power)) / 2


@dataclass
class IbormVibConfig(IbormConfig):
    lambda1: float = setting(0.3, "Weight of the reinforcement learning term.", 0, 10_000)
    lambda2: float = setting(0.1, "Weight of I(observation; z), pushed down.", 0, 10_000)
    code_size: int = setting(8, "Size of the behaviour code z.", 1, 256)
    code_scale: float = setting(0.15, "A factor on z, where G reads it.", 0, 1000)
    hidden1: int = setting(128, "Units in the first hidden layer.", 1, 2048)
    hidden2: int = setting(64, "Units in the second hidden layer.", 1, 2048)
    lambda3: float = field(default=0.0, init=False)  # the cross-entropy already bounds I(z; a)
    mine_learning_rate: float = field(default=0.0, init=False)
    code_activation: str = field(default="none", init=False)


class IbormVib(Iborm):
    """IBORM with a noisy code, whose information is bounded from above."""

    config_type = IbormVibConfig

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        params = super().build_encoder(teammates, features)
        measured = "mi_observation" in self.losses
        self.losses = ("td_loss", "cross_entropy", *(["rate"] if measured else []))
        return params

    def make_estimator(self, name: str, features: int) -> Estimator:
        return Rate() if name == "observation" else Unmeasured()

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        """μ(x). Nothing squashes it: it has to stand out from the noise, and pays for that."""
        return self.encoder(params["encoder"], behaviour)

    def noise(self, shape: tuple[int, ...]) -> Array:
        return self.rng.standard_normal(shape, np.float32)

    def g_values(self, params: Arrays, own: Array, z: Array) -> Array:
        """G reads μ, without the noise: a team that sees it blurred never finds a convention."""
        return super().g_values(params, own, self.config.code_scale * z)

    def loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Arrays:
        """Equation (8), with the rate in place of both MINE terms."""
        config, actions = self.config, one_hot(batch["teammate_actions"], self.task.actions)
        classification = cross_entropy(self.classify(params, z + self.noise(z.shape)), actions)
        td_loss = self.td_loss(params, batch, z, y)
        rate = self.estimators["observation"].estimate(batch["next_behaviour"], z)
        loss = classification + config.lambda1 * td_loss + config.lambda2 * rate
        return {"loss": loss, "td_loss": td_loss, "cross_entropy": classification, "rate": rate}
