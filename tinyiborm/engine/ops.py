"""Fused autograd primitives, each with its derivative beside it. All of them keep float32."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from autograd.extend import defvjp, primitive

from tinyiborm.common import Array
from tinyiborm.engine.autodiff import stop_gradient

Vjp = Callable[[Array], Array]


@cache
def _one_hots(classes: int) -> Array:
    return np.eye(classes + 1, classes, dtype=np.float32)


def one_hot(labels: Array, classes: int) -> Array:
    """(...) labels -> (..., classes) rows with a single 1. A label of -1 gives a row of zeros."""
    return _one_hots(classes).take(labels, axis=0)


@lru_cache(64)
def ones(size: int, dtype: Any) -> Array:
    return np.ones(size, dtype)


def _sums(x: Array) -> Array:
    """x.sum(-1, keepdims=True), as a product with ones, which is quicker for short rows."""
    sums = np.dot(x.reshape(-1, x.shape[-1]), ones(x.shape[-1], x.dtype))
    return sums.reshape(*x.shape[:-1], 1)


def _maxima(x: Array) -> Array:
    """x.max(-1, keepdims=True), by comparing whole columns, which is quicker for short rows."""
    return x.reshape(-1, x.shape[-1]).T.copy().max(0).reshape(*x.shape[:-1], 1)


@primitive
def join(left: Array, right: Array) -> Array:
    """Concatenate two arrays along their last axis.

    If `left` has extra leading axes, `right` is repeated along them. If `right` has one extra axis,
    such as an axis for teammates, its last two axes are merged first.
    """
    if right.ndim > left.ndim:
        right = right.reshape(*left.shape[:-1], right.shape[-2] * right.shape[-1])
    split = left.shape[-1]
    out = np.empty((*left.shape[:-1], split + right.shape[-1]), np.result_type(left, right))
    out[..., :split], out[..., split:] = left, right
    return out


def unjoin(g: Array, right: Array) -> Array:
    """The gradient of `join` for `right`: restore the shape, and sum over any repeats."""
    return g.reshape(right.shape) if g.size == right.size else g.reshape(-1, *right.shape).sum(0)


defvjp(
    join,
    lambda _, left, right: lambda g: g[..., : left.shape[-1]],
    lambda _, left, right: lambda g: unjoin(g[..., left.shape[-1] :], right),
)


@primitive
def flatten(x: Array) -> Array:
    """Merge the last two axes."""
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


defvjp(flatten, lambda _, x: lambda g: g.reshape(x.shape))


@primitive
def pick(values: Array, index: Array) -> Array:
    """values[row, index[row]] for each row."""
    return values[np.arange(len(values)), index]


defvjp(pick, lambda _, values, index: lambda g: g[:, None] * one_hot(index, values.shape[1]))


@primitive
def tanh(x: Array) -> Array:
    return np.tanh(x)


defvjp(tanh, lambda out, _: lambda g: g * (1 - out * out))


@primitive
def squash(x: Array, activation: str, scale: float) -> Array:
    """scale · tanh(x), or scale · relu(x)."""
    return scale * (np.tanh(x) if activation == "tanh" else np.maximum(x, 0))


def _squash_vjp(out: Array, x: Array, activation: str, scale: float) -> Vjp:
    if activation == "tanh":
        return lambda g: g * (scale - out * out / (scale or 1))
    return lambda g: g * scale * (x > 0)


defvjp(squash, _squash_vjp)


@primitive
def mean(x: Array) -> Array:
    return x.sum() / x.size


defvjp(mean, lambda _, x: lambda g: np.full_like(x, g / x.size))


@primitive
def row_sum(x: Array) -> Array:
    return x.sum(-1)


defvjp(row_sum, lambda _, x: lambda g: g[..., None].repeat(x.shape[-1], -1))


@primitive
def squared_error(prediction: Array, target: Array) -> Array:
    """The mean of (prediction - target)², refusing shapes that would broadcast silently."""
    if prediction.shape != target.shape:
        raise ValueError(f"prediction {prediction.shape} and target {target.shape} differ in shape")
    return np.square(prediction - target).sum() / target.size


defvjp(squared_error, lambda _, x, target: lambda g: (x - target) * (2 * g / target.size))


def _exp(x: Array) -> Array:
    """exp(x), but at least e⁻⁴⁰. Smaller results lead to denormal floats, which are very slow."""
    return np.exp(np.maximum(x, -40))


@primitive
def log_softmax(logits: Array) -> Array:
    shifted = logits - _maxima(logits)
    return shifted - np.log(_sums(_exp(shifted)))


defvjp(log_softmax, lambda out, _: lambda g: g - _exp(out) * _sums(g))


def softmax(logits: Array) -> Array:
    """Use this for acting and for targets. It has no gradient."""
    return _exp(log_softmax(logits))


def sample(logits: Array, rng: np.random.Generator) -> Array:
    """Draw from softmax(logits) along the last axis, by the Gumbel-max trick."""
    return (logits + rng.gumbel(size=logits.shape)).argmax(-1)


def cross_entropy(logits: Array, target: Array) -> Array:
    """The mean over rows of -targetᵀ log softmax(logits). A target of all zeros has no loss."""
    return _cross_entropy(logits, log_softmax.fun(stop_gradient(logits)), target)


@primitive
def _cross_entropy(logits: Array, log_p: Array, target: Array) -> Any:
    return np.vdot(log_p, target) * -log_p.shape[-1] / max(1, log_p.size)  # There may be no rows.


def _cross_entropy_vjp(_: Array, logits: Array, log_p: Array, target: Array) -> Vjp:
    grad = _exp(log_p) * _sums(target) - target
    return lambda g: grad * (g * log_p.shape[-1] / max(1, log_p.size))


defvjp(_cross_entropy, _cross_entropy_vjp)


def log_mean_exp(x: Array) -> Array:
    top = x.max()
    return top + np.log(_exp(x - top).sum() / x.size)


@primitive
def donsker_varadhan(scores: Array) -> Array:
    """E_joint[T] - log E_shuffled[exp T], where scores = (T on true pairs, T on shuffled pairs)."""
    return scores[0].sum() / scores[0].size - log_mean_exp(scores[1])


def _donsker_varadhan_vjp(bound: Array, scores: Array) -> Vjp:
    grad = _corrected_grad(scores, scores[0].sum() / scores[0].size - bound)
    return lambda g: grad * -g


defvjp(donsker_varadhan, _donsker_varadhan_vjp)


@primitive
def corrected_loss(scores: Array, log_average: float) -> Array:
    """The loss of MINE's critic: E_shuffled[exp T] / average - E_joint[T].

    If the average is this batch's own E[exp T], the gradient equals that of the negative bound.
    MINE uses a moving average instead, which reduces the bias of the gradient.
    """
    return (_exp(scores[1] - log_average) - scores[0]).sum() / scores[0].size


def _corrected_grad(scores: Array, log_average: Any) -> Array:
    grad = np.empty_like(scores)
    grad[0], grad[1] = -1, _exp(scores[1] - log_average)
    return grad / scores[0].size


defvjp(corrected_loss, lambda _, scores, average: lambda g: g * _corrected_grad(scores, average))
