"""IBORM with a variational bottleneck (Alemi et al., 2017): our extension.

MINE bounds I(x; z) from below, so an encoder that pushes it down may only fool the critic. Here
the classifier is shown μ(x) + ε, with ε from N(0, I), and that noise gives a bound from above on
what the classifier is told. G reads μ itself, so the bound doesn't limit what G can learn from it.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.ops import cross_entropy, one_hot
from tinyiborm.envs.kind import Kind
from tinyiborm.methods import tuning
from tinyiborm.methods.base import setting
from tinyiborm.methods.iborm import Smadron
from tinyiborm.methods.smadqn import SmadqnConfig


class Rate:
    """An upper bound on I(x; μ + ε), which is exact if μ's units are independent Gaussians."""

    saved: ClassVar[tuple[str, ...]] = ()

    def fit(self, x: Array, z: Array) -> None:
        """There is no critic: the best prior has a closed form."""

    def estimate(self, x: Array, z: Array) -> Array:
        """E KL(N(μ, I) ‖ r) = ½ Σ ln(1 + E μ²), for the prior r = N(0, 1 + E μ²). `z` is μ."""
        rows = z.reshape(-1, z.shape[-1])
        power = anp.sum(rows * rows, 0) / max(1, len(rows))  # for each unit
        return anp.sum(anp.log1p(power)) / 2


@dataclass
class IbormVibConfig(SmadqnConfig):
    lambda1: float = 0.3
    lambda2: float = setting(0.1, "Weight of the rate, which is pushed down.", 0, 10_000)
    code_size: int = setting(8, "Size of the behaviour code z.", 1, 256)
    code_scale: float = setting(0.15, "A factor on z, where G reads it.", 0, 1000)

    def tuned(self, kind: Kind) -> dict[str, Any]:
        smaller = {"hidden1": 128, "hidden2": 64} if kind.name == "navigation" else {}
        return smaller | tuning.preset(self.preset, kind)


class IbormVib(Smadron):
    """IBORM with a noisy code, whose information is bounded from above."""

    config_type = IbormVibConfig
    config: Any

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        self.losses += ("rate",) if teammates else ()
        return super().build_encoder(teammates, features)

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        """μ(x). Nothing squashes it: it has to stand out from the noise, and pays for that."""
        return self.encoder(params["encoder"], behaviour)

    def noise(self, shape: tuple[int, ...]) -> Array:
        return self.rng.standard_normal(shape, np.float32)

    def g_values(self, params: Arrays, own: Array, z: Array) -> Array:
        """G reads μ, without the noise: a team that sees it blurred never finds a convention."""
        return super().g_values(params, own, self.config.code_scale * z)

    def loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Arrays:
        """Equation (8), with the rate for I(x; z). The cross-entropy already bounds I(z; a)."""
        config, actions = self.config, one_hot(batch["teammate_actions"], self.task.actions)
        classification = cross_entropy(self.classify(params, z + self.noise(z.shape)), actions)
        td_loss = self.td_loss(params, batch, z, y)
        rate = Rate().estimate(batch["next_behaviour"], z)
        loss = classification + config.lambda1 * td_loss + config.lambda2 * rate
        return {"loss": loss, "td_loss": td_loss, "cross_entropy": classification, "rate": rate}
