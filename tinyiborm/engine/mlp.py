"""A ReLU network whose weights are one flat float32 vector.

Each operation that autograd records takes extra time. So the whole network is registered as a
single autograd primitive, and its backward pass is written out below.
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
        """`sizes` are the widths of the layers, from the input to the output.

        A hidden unit outputs max(x, floor). With a floor below 0, fewer units become permanently
        inactive.
        """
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
    """A ReLU, computed in place. NumPy compares with an array faster than with a scalar."""
    return np.maximum(x, np.full(x.shape, floor, x.dtype), out=x)


@primitive
def _forward(params: Array, x: Array, more: Array | None, network: MLP, tape: Tape) -> Array:
    """The forward pass. It records each layer's input and weights on `tape`, for `_backward`."""
    h = x if more is None else join.fun(x, more)  # `join.fun` is `join` without autograd's tracing.
    h = h.reshape(math.prod(x.shape[:-1]), h.shape[-1])
    *hidden, last = network.layers(params)
    for weights, bias in hidden:
        tape.append((h, weights))
        h = _relu(_affine(h, weights, bias), network.floor)
    tape.append((h, last[0]))
    return _affine(h, *last).reshape(*x.shape[:-1], len(last[1]))


def _backward(wanted: tuple[int, ...], _: Array, args: Any, __: Any) -> Callable[[Array], Any]:
    """The backward pass. `wanted` says which of params (0), x (1) and more (2) need a gradient."""
    params, x, more, network, tape = args

    def vjp(g: Array) -> list[Array]:
        deltas = [g.reshape(-1, g.shape[-1]).astype(tape[-1][0].dtype, copy=False)]
        for h, weights in reversed(tape[1:]):  # Go back through a layer and the ReLU before it.
            delta = np.dot(deltas[0], weights.T)
            delta *= h > network.floor
            # A delta is the gradient with respect to a layer's x @ weights + bias.
            deltas.insert(0, delta)
        grads, first_weights, split = [], tape[0][1], x.shape[-1]
        if 0 in wanted:
            grads.append(np.empty(params.shape, deltas[0].dtype))
            each_row = ones(len(deltas[0]), deltas[0].dtype)
            for (h, _), delta, d in zip(tape, deltas, network.layers(grads[0]), strict=True):
                np.dot(h.T, delta, out=d[0])  # the weights' gradient
                np.dot(each_row, delta, out=d[1])  # the bias's gradient: a sum over the rows
        if 1 in wanted:
            grads.append(np.dot(deltas[0], first_weights[:split].T).reshape(x.shape))
        if 2 in wanted:
            grads.append(unjoin(np.dot(deltas[0], first_weights[split:].T), more))
        return grads

    return vjp


defvjp_argnums(_forward, _backward)
