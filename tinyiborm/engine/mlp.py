"""A ReLU network whose weights are one flat float32 vector.

Autograd pays for each operation that it records, so it gets the whole network as one primitive,
with backpropagation written out beside it.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from autograd.extend import defvjp_argnums, primitive

from tinyiborm.common import Array
from tinyiborm.engine.ops import join, ones, unjoin

Tape = list[tuple[Array, Array]]


class MLP:
    """The shape of a network. It holds no weights: call it as `network(params, x)`."""

    def __init__(self, *sizes: int, floor: float = 0) -> None:
        """A hidden unit gives max(x, floor). Fewer units die for good with a floor below 0."""
        self.shapes, self.floor = list(pairwise(sizes)), floor
        self.size = sum((inputs + 1) * outputs for inputs, outputs in self.shapes)

    def layers(self, params: Array) -> list[tuple[Array, Array]]:
        """Views of `params` as (weights, bias) pairs. A layer computes x @ weights + bias."""
        layers, start = [], 0
        for inputs, outputs in self.shapes:
            middle = start + inputs * outputs
            end = middle + outputs
            layers.append((params[start:middle].reshape(inputs, outputs), params[middle:end]))
            start = end
        return layers

    def init(self, rng: np.random.Generator, last_scale: float = 1.0) -> Array:
        """He initialisation. A small `last_scale` starts the outputs near zero."""
        params = np.zeros(self.size, np.float32)
        for weights, _ in self.layers(params):
            weights[:] = rng.normal(0, np.sqrt(2 / max(1, len(weights))), weights.shape)
        weights *= last_scale
        return params

    def __call__(self, params: Array, x: Array, more: Array | None = None) -> Array:
        """(..., inputs) -> (..., outputs). The last layer is linear.

        Given `more`, the input is `join(x, more)`. Joining here saves autograd an operation.
        """
        return _forward(params, x, more, self, [])


def _affine(x: Array, weights: Array, bias: Array) -> Array:
    y = np.dot(x, weights)
    y += bias
    return y


def _relu(x: Array, floor: float) -> Array:
    """In place. NumPy compares with a whole array more quickly than with one number."""
    return np.maximum(x, np.full(x.shape, floor, x.dtype), out=x)


@primitive
def _forward(params: Array, x: Array, more: Array | None, network: MLP, tape: Tape) -> Array:
    """Notes each layer's input and weights on the tape, where backpropagation reads them."""
    h = x if more is None else join.fun(x, more)  # `fun` is the plain function.
    h = h.reshape(math.prod(x.shape[:-1]), h.shape[-1])
    *hidden, last = network.layers(params)
    for weights, bias in hidden:
        tape.append((h, weights))
        h = _relu(_affine(h, weights, bias), network.floor)
    tape.append((h, last[0]))
    return _affine(h, *last).reshape(*x.shape[:-1], len(last[1]))


def _backward(wanted: tuple[int, ...], _: Array, args: Any, __: Any) -> Callable[[Array], Any]:
    """`wanted` says which of params (0), x (1) and more (2) need a gradient."""
    params, x, more, network, tape = args

    def vjp(g: Array) -> list[Array]:
        slopes = [g.reshape(-1, g.shape[-1]).astype(tape[-1][0].dtype, copy=False)]
        for h, weights in reversed(tape[1:]):  # back through a layer, and the ReLU before it
            slope = np.dot(slopes[0], weights.T)
            slope *= h > network.floor
            slopes.insert(0, slope)  # the gradient of that layer's x @ weights + bias
        grads, first_weights, split = [], tape[0][1], x.shape[-1]
        if 0 in wanted:
            grads.append(np.empty(params.shape, slopes[0].dtype))
            each_row = ones(len(slopes[0]), slopes[0].dtype)
            for (h, _), slope, d in zip(tape, slopes, network.layers(grads[0]), strict=True):
                np.dot(h.T, slope, out=d[0])  # of the weights
                np.dot(each_row, slope, out=d[1])  # of the bias: the sum over rows
        if 1 in wanted:
            grads.append(np.dot(slopes[0], first_weights[:split].T).reshape(x.shape))
        if 2 in wanted:
            grads.append(unjoin(np.dot(slopes[0], first_weights[split:].T), more))
        return grads

    return vjp


defvjp_argnums(_forward, _backward)
