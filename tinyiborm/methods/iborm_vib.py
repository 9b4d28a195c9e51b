"""IBORM with a variational bottleneck (Alemi et al., 2017): our extension.

MINE bounds I(x; z) from below, so an encoder that pushes it down may only fool the critic. Here
the classifier is shown μ(x) + ε, with ε from N(0, I), and that noise gives a bound from above on
what the classifier is told. G reads μ itself, so the bound doesn't limit what G can learn from it.
"""

from dataclasses import dataclass
from typing import Any

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.ops import one_hot
from tinyiborm.methods.base import setting
from tinyiborm.methods.iborm import Smadron
from tinyiborm.methods.readers import VariationalReader, rate_of
from tinyiborm.methods.smadqn import SmadqnConfig


@dataclass
class IbormVibConfig(SmadqnConfig):
    families = (*SmadqnConfig.families, "iborm-vib")

    lambda1: float = 0.3
    lambda2: float = setting(0.1, "Weight of the rate, which is pushed down.", 0, 10_000)
    code_size: int = setting(8, "Size of the behaviour code z.", 1, 256)
    code_scale: float = setting(0.15, "A factor on z, where G reads it.", 0, 1000)


class IbormVib(Smadron):
    """IBORM with a noisy code, whose information is bounded from above."""

    config_type = IbormVibConfig
    config: Any
    reader_type = VariationalReader
    reader: VariationalReader

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        self.losses += ("rate",) if teammates else ()
        return super().build_encoder(teammates, features)

    def loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Arrays:
        """Equation (8), with the rate for I(x; z). The cross-entropy already bounds I(z; a)."""
        config, actions = self.config, one_hot(batch["teammate_actions"], self.task.actions)
        classification = self.reader.classification(params, z, actions)
        td_loss = self.td_loss(params, batch, z, y)
        rate = rate_of(z)
        loss = classification + config.lambda1 * td_loss + config.lambda2 * rate
        return {"loss": loss, "td_loss": td_loss, "cross_entropy": classification, "rate": rate}
