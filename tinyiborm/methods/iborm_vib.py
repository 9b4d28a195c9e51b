"""IBORM with a variational bottleneck (Alemi et al., 2017): our extension.

MINE gives a lower bound on I(x; z). An encoder that lowers that bound may only be fooling MINE's
critic. Here the encoder outputs μ(x), and the classifier is shown μ(x) + ε, with ε from N(0, I).
The noise gives an upper bound, called the rate, on the information that reaches the classifier. The
Q-network reads μ without noise, so the rate doesn't limit what the Q-network can learn about x.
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
