"""Sums of rewards along trajectories: n-step returns, and generalised advantages."""

import numpy as np

from tinyiborm.common import Array


def successors(streams: Array) -> Array:
    """For rows in time order: the next row of the same trajectory, or -1 if there is none."""
    order = streams.argsort(kind="stable")
    successor = np.full(len(streams), -1)
    successor[order[:-1]] = np.where(np.diff(streams[order]) == 0, order[1:], -1)
    return successor


def n_step(rewards: Array, discounts: Array, streams: Array, n: int) -> tuple[Array, Array, Array]:
    """For each row: Σ γᵏ r over up to n steps, the discount left over, and the last row used.

    Rows are in time order, and `streams` says which trajectory each belongs to. The return is
    sums + left * value(next state of row `last`). A discount is 0 at a termination and γ elsewhere,
    so a trajectory that is merely cut off still bootstraps.
    """
    successor = successors(streams)
    sums, left, last = rewards.copy(), discounts.copy(), np.arange(len(streams))
    for _ in range(n - 1):
        (going,) = np.nonzero(successor[last] >= 0)
        rows = last[going] = successor[last[going]]
        sums[going] += left[going] * rewards[rows]
        left[going] *= discounts[rows]
    return sums, left, last


def gae(errors: Array, decays: Array, successor: Array) -> Array:
    """Generalised advantage estimation (Schulman et al., 2016): A_t = δ_t + γλ A_t+1.

    Each row has a TD error δ, a decay γλ that is 0 at a termination, and the row of its next step,
    or -1. Each pass doubles the number of steps that a row has summed.
    """
    advantages, decays = errors.copy(), decays * (successor >= 0)
    while decays.any():
        advantages += decays * advantages[successor]
        decays, successor = decays * decays[successor], successor[successor]
    return advantages
