"""Three ways for a critic's outputs to describe a return: a number, a histogram, a mixture.

Each class gives the `mean` return, and each row's `loss` against the target distribution, which is
reward + discount * (the next state's return).
"""

import math

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array
from tinyiborm.engine.autodiff import stop_gradient
from tinyiborm.engine.ops import log_softmax, pick, row_sum, sample, softmax


def project(points: Array, masses: Array, atoms: Array) -> Array:
    """Project (rows, K) points with their masses onto evenly spaced atoms.

    Each point's mass is shared between the two nearest atoms.
    """
    place = np.clip((points - atoms[0]) / (atoms[1] - atoms[0]), 0, len(atoms) - 1)
    # A point on the last atom needs a neighbour below it.
    below = np.minimum(place.astype(int), len(atoms) - 2)
    upper = masses * (place - below)
    size = len(points) * len(atoms)
    cells = (below + len(atoms) * np.arange(len(points))[:, None]).ravel()
    total = np.bincount(cells, (masses - upper).ravel(), size)
    total += np.bincount(cells + 1, upper.ravel(), size)
    return total.reshape(len(points), -1).astype(masses.dtype)


class Scalar:
    def mean(self, outputs: Array) -> Array:
        return row_sum(outputs)

    def loss(self, outputs: Array, rewards: Array, discounts: Array, next_outputs: Array) -> Array:
        error = self.mean(outputs) - (rewards + discounts * self.mean(next_outputs))
        return error * error


class Categorical:
    """A histogram of the return (Bellemare, Dabney and Munos, 2017).

    The outputs are the logits of fixed, evenly spaced returns, which are called atoms.
    """

    def __init__(self, low: float, high: float, size: int) -> None:
        self.atoms = np.linspace(low, high, size, dtype=np.float32)

    def mean(self, outputs: Array) -> Array:
        return row_sum(anp.exp(log_softmax(outputs)) * self.atoms)

    def loss(self, outputs: Array, rewards: Array, discounts: Array, next_outputs: Array) -> Array:
        moved = rewards[:, None] + discounts[:, None] * self.atoms
        return row_sum(log_softmax(outputs) * -project(moved, softmax(next_outputs), self.atoms))

    def density(self, outputs: Array, at: Array) -> Array:
        spacing = self.atoms[1] - self.atoms[0]
        return np.interp(at, self.atoms, softmax(outputs) / spacing, left=0, right=0)


class Mixture:
    """Gaussians, fitted by the likelihood of a draw from the target (Barth-Maron et al., 2018)."""

    # Without this floor on the standard deviation, a deterministic task drives the loss to -∞.
    min_deviation = 0.1

    def __init__(self, components: int, rng: np.random.Generator) -> None:
        self.components, self.rng = components, rng

    def parts(self, outputs: Array) -> tuple[Array, Array, Array]:
        """The log weights, the means and the standard deviations of the components."""
        k = self.components
        deviations = anp.exp(outputs[..., 2 * k :]) + self.min_deviation
        return log_softmax(outputs[..., :k]), outputs[..., k : 2 * k], deviations

    def mean(self, outputs: Array) -> Array:
        k = self.components
        return row_sum(anp.exp(log_softmax(outputs[..., :k])) * outputs[..., k : 2 * k])

    def log_density(self, outputs: Array, at: Array) -> Array:
        log_weights, means, deviations = self.parts(outputs)
        standard = (at[:, None] - means) / deviations
        logs = log_weights - anp.log(deviations) - 0.5 * standard * standard
        # For any i, log Σ exp(x) = x_i - log softmax(x)_i. The largest x_i is the most accurate.
        log_sum = pick(logs - log_softmax(logs), stop_gradient(logs).argmax(-1))
        return log_sum - math.log(2 * math.pi) / 2

    def loss(self, outputs: Array, rewards: Array, discounts: Array, next_outputs: Array) -> Array:
        log_weights, means, deviations = self.parts(next_outputs)
        chosen = sample(log_weights, self.rng)
        drawn = self.rng.normal(pick(means, chosen), pick(deviations, chosen)).astype(means.dtype)
        return -self.log_density(outputs, rewards + discounts * drawn)

    def density(self, outputs: Array, at: Array) -> Array:
        return np.exp(self.log_density(outputs, at))
