"""Solutions. Those that make up the learner are the functions of ../micro_iborm.py."""

import sys
from itertools import combinations
from pathlib import Path

import autograd.numpy as anp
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
    log_mean_exp,
    mlp,
    rewards,
    td_target,
)


def q_update(q: Array, state: int, action: int, reward: float, next_state: int) -> Array:
    new = q.copy()
    new[state, action] += 0.1 * (reward + 0.9 * q[next_state].max() - q[state, action])
    return new


def equilibria(payoffs: Array) -> Array:
    return (payoffs == payoffs.max(axis=0)) & (payoffs == payoffs.max(axis=1, keepdims=True))


def value_loss(features: Array, weights: Array, returns: Array) -> float:
    values = (features @ weights)[:, 0]  # (B, 1) - (B,) would compare every row with every other.
    return np.mean((values - returns) ** 2)


def double_target(reward: Array, c: Array, next_q: Array, next_slow: Array, gamma: float) -> Array:
    return reward + gamma * c * next_slow[np.arange(len(reward)), next_q.argmax(axis=1)]


def hindsight_error(g: Array, own: Array, z: Array, action: int, reward: float) -> float:
    return reward + g[own[1], z[1]].max() - g[own[0], z[1], action]


def mutual_information(joint: Array) -> float:
    independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    possible = joint > 0
    return np.sum(joint[possible] * np.log(joint[possible] / independent[possible]))


def shuffle_test(ours: Array, theirs: Array) -> float:
    pool = np.concatenate([ours, theirs])
    deals = map(list, combinations(range(len(pool)), len(ours)))
    gaps = np.array([pool[deal].mean() - np.delete(pool, deal).mean() for deal in deals])
    return np.mean(abs(gaps) >= abs(ours.mean() - theirs.mean()) - 1e-9)


def policy_gradient(logits: Array, actions: Array, advantage: Array) -> Array:
    odds = np.exp(logits - logits.max())
    log_gradients = np.eye(len(logits))[actions] - odds / odds.sum()
    return advantage @ log_gradients / len(actions)


def advantages(earned: Array, values: Array, gamma: float, lam: float) -> Array:
    result = earned + gamma * values[1:] - values[:-1]
    for t in reversed(range(len(earned) - 1)):
        result[t] += gamma * lam * result[t + 1]
    return result


def ppo_objective(logits: Array, actions: Array, old: Array, advantage: Array, eps: float) -> float:
    odds = anp.exp(logits - anp.max(logits, axis=1, keepdims=True))
    ratio = odds[np.arange(len(actions)), actions] / anp.sum(odds, axis=1) / old
    clipped = anp.clip(ratio, 1 - eps, 1 + eps)
    return anp.mean(anp.minimum(ratio * advantage, clipped * advantage))


def belief(prior: Array, habits: Array, seen: list[int]) -> Array:
    weights = prior * habits[:, seen].prod(axis=1)
    return weights / weights.sum()


def optimist_value(win: float, lose: float, chance: float, beta: float) -> float:
    up, down = chance, beta * (1 - chance)
    return (up * win + down * lose) / (up + down)
