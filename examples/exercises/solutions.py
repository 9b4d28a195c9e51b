"""Solutions. Each function is specified in exercises.py."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray


def conflict_rewards(picks: ndarray) -> ndarray:
    rivals = (picks[:, None] == picks).sum(1) - 1
    return -2.0 * rivals


def adam_step(
    weights: ndarray, grad: ndarray, m: ndarray, v: ndarray, t: int
) -> tuple[ndarray, ndarray, ndarray]:
    m, v = 0.9 * m + 0.1 * grad, 0.999 * v + 0.001 * grad**2
    return weights - 0.01 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v


def value_loss(features: ndarray, weights: ndarray, returns: ndarray) -> float:
    values = (features @ weights)[:, 0]  # (B, 1) - (B,) would compare every row with every other
    return np.mean((values - returns) ** 2)


def dv_bound(joint: ndarray, shuffled: ndarray) -> float:
    top = shuffled.max()
    return joint.mean() - top - np.log(np.exp(shuffled - top).mean())


def td_target(
    rewards: ndarray, next_values: ndarray, terminated: ndarray, truncated: ndarray, gamma: float
) -> ndarray:
    return rewards + gamma * ~terminated * next_values.max(1)


def hindsight_error(g: Callable, own: ndarray, z: ndarray, action: int, reward: float) -> float:
    return reward + g(own[1], z[1]).max() - g(own[0], z[1])[action]


def equation_8(
    cross_entropy: float, td_loss: float, mi_observation: float, mi_action: float
) -> float:
    return cross_entropy + 10 * td_loss + 0.001 * mi_observation - 0.1 * mi_action


def sinkhorn(scores: ndarray, rounds: int) -> ndarray:
    shares = np.exp(scores)
    for _ in range(rounds):
        shares = shares / shares.sum(0)
        shares = shares / shares.sum(1, keepdims=True)
    return shares
