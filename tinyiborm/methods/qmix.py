"""QMIX (Rashid et al., 2018): VDN, with a learned monotonic function in place of the sum."""

from dataclasses import dataclass
from typing import ClassVar

import autograd.numpy as anp

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import row_sum
from tinyiborm.engine.optim import copy
from tinyiborm.envs.protocol import Task, peek
from tinyiborm.methods.base import Config, setting
from tinyiborm.methods.vdn import Vdn, VdnConfig


@dataclass
class QmixConfig(VdnConfig):
    families = VdnConfig.families | {"qmix"}

    mixer_size: int = setting(32, "Hidden units of the mixer, and of its hypernetworks.", 1, 512)


def elu(x: Array) -> Array:
    return x * (x > 0) + anp.exp(x * (x <= 0)) - 1


class Qmix(Vdn):
    """Value decomposition through a mixing network that rises with each agent's utility."""

    config_type: ClassVar[type[Config]] = QmixConfig

    def __init__(self, config: QmixConfig, task: Task) -> None:
        super().__init__(config, task)
        own, units = peek(task).own[0], config.mixer_size
        self.hypernetworks = {  # Each hypernetwork turns the state into weights of the mixer.
            "w1": MLP(own.size, units, len(own) * units),
            "b1": MLP(own.size, units),
            "w2": MLP(own.size, units, units),
            "b2": MLP(own.size, units, 1),
        }
        # Weights of about 1/√units give the mixer a slope near 1 at first, like VDN's sum.
        for name, network in self.hypernetworks.items():
            self.params[name] = network.init(self.rng, last_scale=units**-0.5)
        self.target = copy(self.params)
        self.optimizer = type(self.optimizer)(self.params)

    def mix(self, params: Arrays, chosen: Array, own: Array) -> Array:
        """Q_tot = elu(q |W1| + b1) |w2| + b2. No weight is negative, so ∂Q_tot / ∂q_i ≥ 0."""
        batch, learners = chosen.shape
        state = own.reshape(batch, -1)  # The state is all the agents' observations, concatenated.
        w1, b1, w2, b2 = (net(params[name], state) for name, net in self.hypernetworks.items())
        weighted = chosen.reshape(batch, 1, learners) @ abs(w1).reshape(batch, learners, -1)
        hidden = elu(weighted.reshape(batch, -1) + b1)
        return row_sum(hidden * abs(w2)) + row_sum(b2)
