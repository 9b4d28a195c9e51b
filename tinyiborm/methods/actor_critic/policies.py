"""How an actor's outputs describe a distribution of actions, discrete or continuous."""

import math

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.ops import log_softmax, mean, pick, row_sum, sample


class Softmax:
    """For discrete actions. The outputs are logits."""

    def init(self) -> Arrays:
        return {}

    def sample(self, params: Arrays, outputs: Array, rng: np.random.Generator) -> Array:
        return sample(outputs, rng)

    def log_p(self, params: Arrays, outputs: Array, actions: Array) -> Array:
        rows = log_softmax(outputs.reshape(-1, outputs.shape[-1]))
        return pick(rows, actions.ravel()).reshape(actions.shape)

    def log_p_and_entropy(
        self, params: Arrays, outputs: Array, actions: Array
    ) -> tuple[Array, Array]:
        """Each row's log-probability of its action, and the mean entropy of the rows."""
        log_p = log_softmax(outputs)
        return pick(log_p, actions), -mean(row_sum(anp.exp(log_p) * log_p))


class Gaussian:
    """For continuous actions. The outputs are the means.

    The standard deviations are learned weights, and are the same in every state.
    """

    first_std = 0.6  # Actions span -1 to 1.

    def __init__(self, actions: int) -> None:
        self.actions = actions

    def init(self) -> Arrays:
        return {"log_std": np.full(self.actions, math.log(self.first_std), np.float32)}

    def sample(self, params: Arrays, outputs: Array, rng: np.random.Generator) -> Array:
        return outputs + np.exp(params["log_std"]) * rng.standard_normal(outputs.shape, np.float32)

    def log_p(self, params: Arrays, outputs: Array, actions: Array) -> Array:
        gaps = (actions - outputs) * anp.exp(-params["log_std"])
        return -0.5 * row_sum(gaps * gaps) - self.log_volume(params)

    def log_volume(self, params: Arrays) -> Array:
        """The logarithm of Π σ √(2π), by which the density is divided."""
        return row_sum(params["log_std"]) + np.float32(self.actions * math.log(2 * math.pi) / 2)

    def log_p_and_entropy(
        self, params: Arrays, outputs: Array, actions: Array
    ) -> tuple[Array, Array]:
        entropy = self.log_volume(params) + np.float32(self.actions / 2)
        return self.log_p(params, outputs, actions), entropy
