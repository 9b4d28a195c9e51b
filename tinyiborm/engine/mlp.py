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


class MLP:
    """The shape of a network. It holds no weights: call it as `network(params, x)`."""

    def __init__(self, *sizes: int) -> None:
        self.shapes = list(pairwise(sizes))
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

    def __call__(self, params: Array, x: Array) -> Array:
        """(..., inputs) -> (..., outputs). The last layer is linear."""
        return _forward(params, x, self, [])


def _affine(x: Array, weights: Array, bias: Array) -> Array:
    y = np.dot(x, weights)
    y += bias
    return y


def _relu(x: Array) -> Array:
    return np.maximum(x, np.zeros(x.shape, x.dtype), out=x)  # NumPy vectorises this, and not a 0


@primitive
def _forward(params: Array, x: Array, network: MLP, inputs: list[Array]) -> Array:
    """Leaves each layer's input in `inputs`, for the way back."""
    *hidden, last = network.layers(params)
    inputs.append(x.reshape(math.prod(x.shape[:-1]), x.shape[-1]))
    for layer in hidden:
        inputs.append(_relu(_affine(inputs[-1], *layer)))
    return _affine(inputs[-1], *last).reshape(*x.shape[:-1], network.shapes[-1][1])


def _backward(wanted: tuple[int, ...], _: Array, args: Any, __: Any) -> Callable[[Array], Any]:
    """g is the gradient of a layer's output. It gives those of its weights, bias and input."""
    params, x, network, inputs = args
    for_params, for_x = 0 in wanted, 1 in wanted

    def vjp(g: Array) -> list[Array]:
        g = g.reshape(-1, g.shape[-1]).astype(inputs[-1].dtype, copy=False)
        d_params = np.empty(params.shape, g.dtype)
        layers, d_layers = network.layers(params), network.layers(d_params)
        for depth in reversed(range(len(layers))):
            (weights, _), (d_weights, d_bias) = layers[depth], d_layers[depth]
            if for_params:
                np.dot(inputs[depth].T, g, out=d_weights)
                np.add.reduce(g, axis=0, out=d_bias)
            if depth > 0:
                g = np.dot(g, weights.T)
                g *= inputs[depth] > 0  # back through the ReLU
        d_x = [np.dot(g, weights.T).reshape(x.shape)] if for_x else []
        return [d_params, *d_x] if for_params else d_x

    return vjp


defvjp_argnums(_forward, _backward)
