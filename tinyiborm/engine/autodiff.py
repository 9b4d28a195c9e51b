"""The one place that asks autograd for a gradient."""

import math
from collections.abc import Callable

from autograd import make_vjp
from autograd.extend import defvjp, notrace_primitive, primitive

from tinyiborm.common import Array, Arrays


@notrace_primitive
def stop_gradient(x: Array) -> Array:
    """The plain value of x. Whatever is computed from it counts as a constant."""
    return x


def differentiate(loss: Callable[[Arrays], Arrays], params: Arrays) -> tuple[Arrays, Arrays]:
    """Return the named terms of `loss(params)`, and the gradient of the term named "loss".

    The gradient is that of `autograd.grad`. But handed a dictionary, autograd zeroes a copy of all
    of it and adds each array's gradient in, which makes an update a sixth slower. So we trace a
    single number, hang each array from it, and collect each gradient as it passes.
    """
    terms: Arrays = {}
    grads: Arrays = {}

    def traced(anchor: float) -> Array:
        terms.update(loss({name: _hang(anchor, params, name, grads) for name in params}))
        return terms["loss"]

    backward, value = make_vjp(traced)(0.0)
    if not math.isfinite(value):
        raise FloatingPointError(f"the loss became {value}")
    backward(value.dtype.type(1))
    return {name: stop_gradient(term) for name, term in terms.items()}, grads


@primitive
def _hang(anchor: float, params: Arrays, name: str, grads: Arrays) -> Array:
    return params[name]


def _collect(_: Array, anchor: float, params: Arrays, name: str, grads: Arrays) -> Callable:
    def vjp(grad: Array) -> float:
        grads[name] = grad.astype(params[name].dtype, copy=False)
        return 0.0

    return vjp


defvjp(_hang, _collect)
