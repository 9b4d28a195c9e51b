"""Methods that earlier studies trained. They are kept so that those studies' runs still open."""

from dataclasses import dataclass

import autograd.numpy as anp

from tinyiborm.common import Array, Arrays
from tinyiborm.common.settings import setting
from tinyiborm.engine.autodiff import stop_gradient
from tinyiborm.engine.ops import log_softmax
from tinyiborm.methods.actor_critic.ppo import Ppo
from tinyiborm.methods.iborm import Smadron, SmadronConfig
from tinyiborm.methods.readers import BeliefReader, Reader, VariationalReader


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


class Variational(Ppo):
    """PPO that reads iborm-vib's noisy code."""

    def make_reader(self, features: int) -> Reader:
        return VariationalReader(self.config, features, self.task.actions, self.rng)


class Shielded(Ppo):
    """PPO whose rewards don't train the encoder."""

    def read(self, params: Arrays, behaviour: Array) -> Array:
        return stop_gradient(super().read(params, behaviour))


class ShieldedVariational(Shielded, Variational):
    """PPO that reads a noisy code, which its rewards don't train."""


class ExposedBelief(Ppo):
    """PPO that reads beliefs, and lets its rewards train them too."""

    reader: BeliefReader

    def read(self, params: Arrays, behaviour: Array) -> Array:
        logits = self.reader.classify(params, self.reader.encode(params, behaviour))
        return anp.exp(log_softmax(logits))
