"""Optimisers and target networks. All work in place, on dictionaries of flat vectors."""

import math

import numpy as np

from tinyiborm.common import Array, Arrays


def _flush_tiny(steps: int, *moments: Array) -> None:
    """Round tiny moments to 0 every 128 steps.

    The moments of a unit that gets no gradient would otherwise decay into denormal floats, on which
    some processors are 100 times slower.
    """
    if steps % 128 == 0:
        for moment in moments:
            moment[np.abs(moment) < 1e-24] = 0


def _average(old: Array, new: Array, decay: float) -> None:
    """old ← decay · old + (1 - decay) · new, in place, which saves making new arrays."""
    old -= new
    old *= decay
    old += new


class Adam:
    """Adam (Kingma and Ba, 2015). The bias corrections are in the step size, as in their §2."""

    saved = ("m", "v", "steps")
    beta1, beta2, epsilon = 0.9, 0.999, 1e-8

    def __init__(self, params: Arrays) -> None:
        self.m = {name: np.zeros_like(value) for name, value in params.items()}
        self.v = {name: np.zeros_like(value) for name, value in params.items()}
        self.steps = 0

    def step(self, params: Arrays, grads: Arrays, learning_rate: float) -> None:
        self.steps += 1
        m_correction = 1 - self.beta1**self.steps
        v_correction = math.sqrt(1 - self.beta2**self.steps)
        step_size = learning_rate * v_correction / m_correction
        for name, grad in grads.items():
            m, v = self.m[name], self.v[name]
            _average(m, grad, self.beta1)  # m ← β1 m + (1 - β1) g
            _average(v, np.square(grad), self.beta2)  # v ← β2 v + (1 - β2) g²
            step = np.sqrt(v)  # θ ← θ - step_size · m / (√v + ε), worked out in one array
            step += self.epsilon * v_correction
            np.divide(m, step, out=step)
            step *= step_size
            params[name] -= step
            _flush_tiny(self.steps, m, v)


class RMSProp:
    """RMSProp as in the SMADQN authors' code: the mean square starts at 1, and ε is in the root."""

    saved = ("mean_square", "steps")

    def __init__(self, params: Arrays) -> None:
        self.mean_square = {name: np.ones_like(value) for name, value in params.items()}
        self.steps = 0

    def step(self, params: Arrays, grads: Arrays, learning_rate: float) -> None:
        self.steps += 1
        for name, grad in grads.items():
            mean_square = self.mean_square[name]
            _average(mean_square, np.square(grad), 0.9)
            params[name] -= learning_rate * grad / np.sqrt(mean_square + 1e-10)
            _flush_tiny(self.steps, mean_square)


def copy(params: Arrays) -> Arrays:
    return {name: value.copy() for name, value in params.items()}


def soft_update(target: Arrays, online: Arrays, rate: float) -> None:
    """θ_tar ← η θ + (1 - η) θ_tar, for each network in `target`."""
    for name, slow in target.items():
        _average(slow, online[name], 1 - rate)


def annealed(learning_rate: float, progress: float, share: float) -> float:
    """The learning rate at `progress`, which goes from 0 to 1 during a run.

    The rate is constant at first, and falls linearly to zero over the last `share` of the run.
    """
    return learning_rate * min(1.0, max(0.0, 1 - progress) / share) if share else learning_rate
