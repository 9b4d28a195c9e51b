"""Fill these in, then run: python examples/exercises/check.py"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray


def conflict_rewards(picks: ndarray) -> ndarray:
    """Lesson 1. Given the (N,) picks, each agent gets -2 for every other agent with its pick."""
    raise NotImplementedError


def adam_step(
    weights: ndarray, grad: ndarray, m: ndarray, v: ndarray, t: int
) -> tuple[ndarray, ndarray, ndarray]:
    """Lesson 2. Return the new (weights, m, v) after step t, where the first step has t = 1.

    The learning rate is 0.01, β1 = 0.9, β2 = 0.999, and ε = 1e-8 is added outside the root.
    """
    raise NotImplementedError


def value_loss(features: ndarray, weights: ndarray, returns: ndarray) -> float:
    """Lesson 2. The mean squared error of a linear value function.

    Shapes: features (B, D), weights (D, 1), returns (B,). This version runs without complaint,
    and its loss even falls in training, but it learns one value for all states. Find the bug.
    """
    values = features @ weights
    return np.mean((values - returns) ** 2)


def dv_bound(joint: ndarray, shuffled: ndarray) -> float:
    """Lesson 3. The Donsker-Varadhan bound, from a critic's scores on true and shuffled pairs.

    It must stay finite when scores are in the thousands.
    """
    raise NotImplementedError


def td_target(
    rewards: ndarray, next_values: ndarray, terminated: ndarray, truncated: ndarray, gamma: float
) -> ndarray:
    """Lesson 4. Q-learning's (B,) targets. `next_values` is (B, actions); the flags are bool."""
    raise NotImplementedError


def hindsight_error(g: Callable, own: ndarray, z: ndarray, action: int, reward: float) -> float:
    """Lesson 4. Target less prediction for one transition that doesn't end the episode, with γ = 1.

    own[0] and z[0] are from before the action, own[1] and z[1] from after it.
    `g(own, z)` returns a value for each action.
    """
    raise NotImplementedError


def equation_8(
    cross_entropy: float, td_loss: float, mi_observation: float, mi_action: float
) -> float:
    """Lesson 5. IBORM's loss, with λ1 = 10, λ2 = 0.001 and λ3 = 0.1."""
    raise NotImplementedError


def sinkhorn(scores: ndarray, rounds: int) -> ndarray:
    """Lesson 6. Start from exp(scores), (N, N). A round makes columns, then rows, sum to 1."""
    raise NotImplementedError
