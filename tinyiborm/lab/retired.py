"""Methods that earlier studies trained. They are kept so that those studies' runs still open."""

from dataclasses import dataclass

from tinyiborm.common import Arrays
from tinyiborm.common.settings import setting
from tinyiborm.methods.iborm import Smadron, SmadronConfig


@dataclass
class DecayedConfig(SmadronConfig):
    decay: float = setting(0.1, "Decay of the encoder's weights, as in AdamW.", 0, 100)


class Decayed(Smadron):
    """SMADRON with weight decay on its encoder."""

    config_type = DecayedConfig
    config: DecayedConfig

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        terms = super().update(batch, learning_rate)
        self.params["encoder"] *= 1 - learning_rate * self.config.decay
        return terms
