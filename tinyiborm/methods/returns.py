"""Sums of rewards along trajectories: n-step returns, and generalised advantages."""

from collections.abc import Iterator

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.envs.protocol import by_learner, stack


def successors(trajectories: Array) -> Array:
    """For rows in time order: the next row of the same trajectory, or -1 if there is none."""
    order = trajectories.argsort(kind="stable")
    successor = np.full(len(trajectories), -1)
    successor[order[:-1]] = np.where(np.diff(trajectories[order]) == 0, order[1:], -1)
    return successor


def n_step(
    rewards: Array, discounts: Array, trajectories: Array, n: int
) -> tuple[Array, Array, Array]:
    """The n-step return of each row, as three arrays: `sums`, `left` and `last`.

    `sums` is Σ γᵏ r over up to n steps, `left` is the product of those steps' discounts, and `last`
    is the last row that was used. The return is sums + left * value(next state of row `last`).

    Rows are in time order, and `trajectories` holds each row's trajectory id. A discount is 0 at a
    termination and γ elsewhere, so a trajectory that is merely cut off still bootstraps.
    """
    successor = successors(trajectories)
    sums, left, last = rewards.copy(), discounts.copy(), np.arange(len(trajectories))
    for _ in range(n - 1):
        (going,) = np.nonzero(successor[last] >= 0)
        rows = last[going] = successor[last[going]]
        sums[going] += left[going] * rewards[rows]
        left[going] *= discounts[rows]
    return sums, left, last


def _lengthened(window: list[Arrays], gamma: float) -> Arrays:
    """The transitions of the window's first step, each extended to the window's end."""
    first, rows = window[0], stack(window)
    discounts, count = gamma * rows["continues"], len(first["reward"])
    sums, left, last = n_step(rows["reward"], discounts, rows["trajectory"], len(window))
    longer = first | {"reward": sums[:count], "continues": left[:count] / (gamma or 1)}
    for name in ("next_own", "next_behaviour", "next_agent", "teammate_actions"):
        longer[name] = rows[name][last[:count]]
    return {name: column[:, None] for name, column in longer.items()}


def multi_step(steps: Iterator[Arrays], n: int, gamma: float) -> Iterator[Arrays]:
    """Turn one-step (E, L, ...) transitions into n-step (rows, 1, ...) transitions.

    `reward` becomes Σ γᵏ r, and `continues` is multiplied by the discount of the steps in between.
    So the target is still r + γ · continues · V(next).
    """
    if n == 1:
        yield from steps
        return
    window: list[Arrays] = []
    for joint in steps:
        window.append(by_learner(joint))
        if len(window) == n:
            yield _lengthened(window, gamma)
            del window[0]
    for start in range(len(window)):
        yield _lengthened(window[start:], gamma)


def gae(errors: Array, decays: Array, successor: Array) -> Array:
    """Generalised advantage estimation (Schulman et al., 2016): A_t = δ_t + γλ A_t+1.

    Each row has a TD error δ, a decay γλ that is 0 at a termination, and the row of its next step,
    or -1. Each pass of the loop doubles the number of steps in a row's sum.
    """
    advantages, decays = errors.copy(), decays * (successor >= 0)
    while decays.any():
        advantages += decays * advantages[successor]
        decays, successor = decays * decays[successor], successor[successor]
    return advantages
