"""A ReLU network whose weights are one flat float32 vector, as a single autograd primitive."""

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
            weights[:] = rng.normal(0, np.sqrt(2 / len(weights)), weights.shape)
        weights *= last_scale
        return params

    def __call__(self, params: Array, x: Array) -> Array:
        """(..., inputs) -> (..., outputs). The last layer is linear."""
        return _forward(params, x, self, [])


@primitive
def _forward(params: Array, x: Array, network: MLP, tape: list[tuple[Array, Array]]) -> Array:
    h = x.reshape(-1, x.shape[-1])
    for weights, bias in network.layers(params):
        if tape:
            np.maximum(h, np.zeros(h.shape, h.dtype), out=h)  # vectorised, unlike a scalar 0
        tape.append((h, weights))
        h = np.dot(h, weights)
        h += bias
    return h.reshape(*x.shape[:-1], -1)


def _backward(wanted: tuple[int, ...], _: Array, args: Any, __: Any) -> Callable[[Array], Any]:
    params, x, network, tape = args

    def vjp(g: Array) -> list[Array]:
        g, d_params = g.reshape(-1, g.shape[-1]), np.empty_like(params)
        d_layers, ones = network.layers(d_params), np.ones(len(g), g.dtype)
        for depth, (h, weights) in reversed(list(enumerate(tape))):
            if 0 in wanted:
                np.dot(h.T, g, out=d_layers[depth][0])
                np.dot(ones, g, out=d_layers[depth][1])
            if depth or 1 in wanted:
                g = np.dot(g, weights.T)
            if depth:
                g *= h > 0
        return [g.reshape(x.shape) if argument else d_params for argument in wanted]

    return vjp


defvjp_argnums(_forward, _backward)
