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
from tinyiborm.engine import repairs  # noqa: F401 (importing this module repairs autograd)

Loss = Callable[[Arrays], Arrays]  # It maps the weights to the named terms of a loss.


def stop_gradient(x: Array) -> Array:
    """The plain value of x. Whatever is computed from it counts as a constant."""
    return getval(x)


def differentiate(loss: Loss, params: Arrays) -> tuple[Arrays, Arrays]:
    """Return the named terms of `loss(params)`, and the gradient of the term named "loss".

    The result equals that of `autograd.grad`. But when autograd is given a dictionary, it makes a
    zeroed copy of the whole dictionary and adds each array's gradient to the copy, which makes an
    update 10% slower. So we differentiate with respect to a dummy number, called the anchor.
    `_attach` makes each array appear to depend on the anchor. In the backward pass, `_collect`
    records the gradient that reaches each array.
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
    terms.update(loss({name: _attach(anchor, params, name, grads) for name in params}))
    return terms["loss"]


@primitive
def _attach(anchor: float, params: Arrays, name: str, grads: Arrays) -> Array:
    return params[name]


def _collect(_: Array, anchor: float, params: Arrays, name: str, grads: Arrays) -> Callable:
    def vjp(grad: Array) -> float:
        grads[name] = grad.astype(params[name].dtype, copy=False)
        return 0.0

    return vjp


defvjp(_attach, _collect)


def _unbroadcast_f(target: Any, gradient_of: Callable) -> Callable:
    """A faster version of autograd's function of the same name.

    After each addition or multiplication, autograd checks whether an argument was broadcast. For
    two scalars, that check costs more than the operation itself. This version skips the check for
    scalars, so that adding up the terms of a loss stays cheap.
    """

    def vjp(g: Array) -> Array:
        gradient = gradient_of(g)
        are_scalars = type(gradient) is type(target) is np.float32
        return gradient if are_scalars else numpy_vjps.unbroadcast(gradient, metadata(target))

    return vjp


numpy_vjps.unbroadcast_f = _unbroadcast_f
