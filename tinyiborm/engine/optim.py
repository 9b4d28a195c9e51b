"""Optimisers and target networks. All work in place, on dictionaries of flat vectors."""

import math

import numpy as np

from tinyiborm.common import Array, Arrays


def _flush_tiny(steps: int, *moments: Array) -> None:
    """A dead unit's moments decay into denormals, on which some processors are 100 times slower."""
    if steps % 128 == 0:
        for moment in moments:
            moment[np.abs(moment) < 1e-24] = 0


class Adam:
    """Kingma and Ba (2015). It keeps m / (1 - β1) and v / (1 - β2), which saves two passes."""

    saved = ("first", "second", "steps")
    beta1, beta2, epsilon = 0.9, 0.999, 1e-8

    def __init__(self, params: Arrays) -> None:
        self.first = {name: np.zeros_like(value) for name, value in params.items()}
        self.second = {name: np.zeros_like(value) for name, value in params.items()}
        self.steps = 0

    def step(self, params: Arrays, grads: Arrays, learning_rate: float) -> None:
        self.steps += 1
        first_scale = (1 - self.beta1) / (1 - self.beta1**self.steps)
        root_scale = math.sqrt((1 - self.beta2) / (1 - self.beta2**self.steps))
        for name, grad in grads.items():
            first, second, work = self.first[name], self.second[name], np.square(grad)
            first *= self.beta1
            first += grad
            second *= self.beta2
            second += work
            np.sqrt(second, out=work)
            work += self.epsilon / root_scale
            np.divide(first, work, out=work)
            work *= learning_rate * first_scale / root_scale
            params[name] -= work
            _flush_tiny(self.steps, first, second)


class RMSProp:
    """As the authors' SMADQN code has it: the mean square starts at 1, and ε is inside the root."""

    saved = ("mean_square", "steps")

    def __init__(self, params: Arrays) -> None:
        self.mean_square = {name: np.ones_like(value) for name, value in params.items()}
        self.steps = 0

    def step(self, params: Arrays, grads: Arrays, learning_rate: float) -> None:
        self.steps += 1
        for name, grad in grads.items():
            mean_square = self.mean_square[name]
            mean_square += 0.1 * (np.square(grad) - mean_square)
            params[name] -= learning_rate * grad / np.sqrt(mean_square + 1e-10)
            _flush_tiny(self.steps, mean_square)


def copy(params: Arrays) -> Arrays:
    return {name: value.copy() for name, value in params.items()}


def soft_update(target: Arrays, online: Arrays, rate: float) -> None:
    """θ_tar ← η θ + (1 - η) θ_tar, for each network in `target`."""
    for name, slow in target.items():
        gap = online[name] - slow
        gap *= rate
        slow += gap


def annealed(learning_rate: float, progress: float, share: float) -> float:
    """Constant at first, then falling in a line to zero over the last `share` of the run."""
    return learning_rate * min(1.0, max(0.0, 1 - progress) / share) if share else learning_rate
