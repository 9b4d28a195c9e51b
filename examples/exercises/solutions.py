"""Solutions. Those that make up the learner are the functions of ../micro_iborm.py."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy import ndarray as Array

sys.path.append(str(Path(__file__).resolve().parents[1]))

from micro_iborm import (  # noqa: E402, F401
    adam_step,
    continues,
    critic_loss,
    critic_scores,
    cross_entropy,
    dv_bound,
    encode,
    equation_8,
    g_values,
    mlp,
    rewards,
    td_target,
)


def value_loss(features: Array, weights: Array, returns: Array) -> float:
    values = (features @ weights)[:, 0]  # (B, 1) - (B,) would compare every row with every other
    return np.mean((values - returns) ** 2)


def hindsight_error(g: Callable, own: Array, z: Array, action: int, reward: float) -> float:
    return reward + g(own[1], z[1]).max() - g(own[0], z[1])[action]


def sinkhorn(scores: Array, rounds: int) -> Array:
    shares = np.exp(scores)
    for _ in range(rounds):
        shares = shares / shares.sum(axis=0)
        shares = shares / shares.sum(axis=1, keepdims=True)
    return shares
