"""Gradients of a loss over a dictionary of weights."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from autograd import make_vjp
from autograd.extend import defvjp, primitive
from autograd.numpy import metadata, numpy_vjps
from autograd.tracer import getval

from tinyiborm.common import Array, Arrays
from tinyiborm.engine import repairs  # noqa: F401 (importing it mends autograd)

Loss = Callable[[Arrays], Arrays]  # weights -> named terms


def stop_gradient(x: Array) -> Array:
    """The plain value of x. Whatever is computed from it counts as a constant."""
    return getval(x)


def differentiate(loss: Loss, params: Arrays) -> tuple[Arrays, Arrays]:
    """Return the named terms of `loss(params)`, and the gradient of the term named "loss".

    The gradient is that of `autograd.grad`. But handed a dictionary, autograd zeroes a copy of all
    of it and adds each array's gradient in, which makes an update a tenth slower. So we have it
    differentiate with respect to a dummy number, the anchor. `_hang` makes each array seem to
    depend on the anchor, and on the way back `_collect` notes the gradient that reaches the array.
    """
    terms: Arrays = {}
    grads: Arrays = {}

    backward, value = _trace(0.0, loss, params, terms, grads)
    if not math.isfinite(value):
        raise FloatingPointError(f"the loss became {value}")
    backward(value.dtype.type(1))
    return {name: stop_gradient(term) for name, term in terms.items()}, grads


@make_vjp
def _trace(anchor: float, loss: Loss, params: Arrays, terms: Arrays, grads: Arrays) -> Any:
    terms.update(loss({name: _hang(anchor, params, name, grads) for name in params}))
    return terms["loss"]


@primitive
def _hang(anchor: float, params: Arrays, name: str, grads: Arrays) -> Array:
    return params[name]


def _collect(_: Array, anchor: float, params: Arrays, name: str, grads: Arrays) -> Callable:
    def vjp(grad: Array) -> float:
        grads[name] = grad.astype(params[name].dtype, copy=False)
        return 0.0

    return vjp


defvjp(_hang, _collect)


def _unbroadcast_f(target: Any, slope_of: Callable) -> Callable:
    """Autograd's check of whether a + or a · broadcast costs more than the operation. This one
    skips it for two single numbers, so that adding up a loss's terms stays cheap."""

    def vjp(g: Array) -> Array:
        slope = slope_of(g)
        fits = type(slope) is type(target) is np.float32
        return slope if fits else numpy_vjps.unbroadcast(slope, metadata(target))

    return vjp


numpy_vjps.unbroadcast_f = _unbroadcast_f
