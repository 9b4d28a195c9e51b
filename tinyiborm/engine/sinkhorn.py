"""Sinkhorn normalisation as a differentiable layer, and the rounding of its result."""

import numpy as np
from autograd.extend import defvjp, primitive

from tinyiborm.common import Array
from tinyiborm.engine.ops import Vjp


def balance(logits: Array, rounds: int, stages: int) -> Array:
    """Add an offset to each column of (batch, N, N) logits, so that their softmax is doubly
    stochastic: each column then sums to about 1, as each row does.

    A Sinkhorn iteration sets u = 1 / Kv and then v = 1 / Kᵀu, where K = exp(logits), in float64.
    Large logits converge slowly. So the logits are first scaled down, and then doubled in each of
    the `stages`. Each stage runs `rounds` iterations.
    """
    if not rounds:
        return logits
    logits = logits / 2**stages
    for _ in range(stages):
        logits = _balance(2 * logits, rounds, [])
    return logits


def _kernel(logits: Array) -> Array:
    return np.exp(np.maximum(logits - logits.max(-1, keepdims=True), -100), dtype=np.float64)


@primitive
def _balance(logits: Array, rounds: int, tape: list[tuple[Array, Array, Array]]) -> Array:
    kernel, v = _kernel(logits), np.ones((*logits.shape[:2], 1))
    for _ in range(rounds):
        old_v, u = v, 1 / (kernel @ v)
        v = 1 / (kernel.mT @ u)
        tape.append((old_v, u, v))
    return logits + np.log(v.mT).astype(logits.dtype)


def _balance_vjp(_: Array, logits: Array, rounds: int, tape: list[tuple[Array, ...]]) -> Vjp:
    def vjp(g: Array) -> Array:
        # The kernel's gradient will be the sum of the products left[i] @ right[i]ᵀ.
        kernel, left, right = _kernel(logits), [], []
        d_v = g.sum(1)[..., None] / tape[-1][2]
        for old_v, u, v in reversed(tape):
            d_columns = -d_v * v * v
            d_rows = -(kernel @ d_columns) * u * u
            d_v = kernel.mT @ d_rows
            left += [u, d_rows]
            right += [d_columns, old_v]
        d_kernel = np.concatenate(left, -1) @ np.concatenate(right, -1).mT
        return g + (kernel * d_kernel).astype(g.dtype)

    return vjp


defvjp(_balance, _balance_vjp)


def round_to_matching(table: Array, tolerance: float = 0.01) -> Array:
    """Choose a different column for each row, greedily: (batch, N, N) -> (batch, N).

    Take the largest entry, strike out its row and its column, and repeat. Entries within
    `tolerance` of the largest count as tied, and the first of them wins. That keeps rounding errors
    from deciding a tie.
    """
    table, batch = table.copy(), np.arange(len(table))
    columns = np.zeros(table.shape[:2], int)
    for _ in range(table.shape[1]):
        best = table >= table.max((1, 2), keepdims=True) - tolerance
        row, column = np.divmod(best.reshape(len(table), -1).argmax(-1), table.shape[2])
        columns[batch, row] = column
        table[batch, row] = table[batch, :, column] = -np.inf
    return columns
