"""IBORM with a variational bottleneck (Alemi et al., 2017): our extension.

MINE bounds I(x; z) from below, so an encoder that pushes it down may only fool the critic. Here
the classifier is shown μ(x) + ε, with ε from N(0, I), and that noise gives a bound from above on
what the classifier is told. G reads μ itself, so the bound doesn't limit what G can learn from it.
"""

from dataclasses import dataclass
from typing import Any

from tinyiborm.methods.base import setting
from tinyiborm.methods.iborm import Smadron
from tinyiborm.methods.readers import VariationalReader
from tinyiborm.methods.smadqn import SmadqnConfig


@dataclass
class IbormVibConfig(SmadqnConfig):
    families = SmadqnConfig.families | {"iborm-vib"}

    lambda1: float = 0.3
    lambda2: float = setting(0.1, "Weight of the rate, a bound on I(observation; z).", 0, 10_000)
    code_size: int = setting(8, "Size of the latent code z.", 1, 256)
    code_scale: float = setting(0.15, "Multiplies z before the Q-network reads z.", 0, 1000)


class IbormVib(Smadron):
    """IBORM with a noisy code, whose information is bounded from above."""

    config_type = IbormVibConfig
    config: Any
    reader_type = VariationalReader
    reader: VariationalReader
