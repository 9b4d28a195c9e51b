"""Autograd 1.8 and 1.9 get some gradients wrong, without an error. Importing this file mends the
common ones, and makes the others raise."""

from collections.abc import Callable
from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import make_vjp
from autograd.core import primitive_vjps
from autograd.extend import VJPNode, defvjp, defvjp_argnums
from autograd.numpy.numpy_vjps import unbroadcast_f
from autograd.tracer import notrace_primitives

from tinyiborm.common import Array, UserError

# For each function, the arguments on which its gradient is wrong.
WRONG: dict[str, Callable[..., bool]] = {
    "cross": lambda a, b, *_, **__: anp.shape(a) != anp.shape(b),
    "kron": lambda a, b: max(anp.ndim(a), anp.ndim(b)) > 2,
    "linspace": lambda start, stop, *_, **__: anp.ndim(start) + anp.ndim(stop) > 0,
    "norm": lambda x, ord=None, axis=None, keepdims=False: (
        keepdims or ord == np.inf or isinstance(axis, tuple)
    ),
    "outer": lambda a, b: (anp.ndim(a), anp.ndim(b)) != (1, 1),
    "solve": lambda a, b: anp.ndim(a) > 2 or anp.ndim(b) > 2,
    "sum": lambda *_, **options: "where" in options,
}


def _refusing(name: str, make: Callable, wanted: Any, out: Array, args: Any, options: Any) -> Any:
    if WRONG[name](*args, **options):
        raise UserError(
            f"autograd's gradient of {name} is wrong for these arguments: write it out with "
            "plain arithmetic, as in sqrt(sum(x * x, -1, keepdims=True)) for a norm"
        )
    return make(wanted, out, args, options)


def _copies_vjp(function: Callable, out: Array, x: Array, *args: Any, **options: Any) -> Callable:
    """For a function that only copies entries of x: the same function, applied to their numbers,
    shows where each went. So it is an indexing, whose gradient is right. 0 stands for a zero."""
    sources = function(np.arange(1, anp.size(x) + 1).reshape(anp.shape(x)), *args, **options)
    vjp, _ = make_vjp(lambda entries: entries[sources])(np.zeros(anp.size(x) + 1, out.dtype))
    return lambda g: anp.reshape(vjp(g)[1:], anp.shape(x))


def _transpose_vjp(out: Array, x: Array, axes: Any = None) -> Callable:
    return lambda g: anp.transpose(g, None if axes is None else np.argsort(np.mod(axes, x.ndim)))


def _if_vjp(out: Array, chosen: Array, x: Array, y: Array) -> Callable:
    return unbroadcast_f(x, lambda g: anp.where(chosen, g, 0))


def _else_vjp(out: Array, chosen: Array, x: Array, y: Array) -> Callable:
    return unbroadcast_f(y, lambda g: anp.where(chosen, 0, g))


def _clip_vjp(out: Array, x: Array, a_min: Any, a_max: Any) -> Callable:
    return unbroadcast_f(x, lambda g: g * (out != a_min) * (out != a_max))


def _fill_vjp(out: Array, shape: Any, value: Array, dtype: Any = None) -> Callable:
    return unbroadcast_f(value, lambda g: g)


notrace_primitives[VJPNode].discard(anp.full_like)  # It counted as constant in its value.
defvjp(anp.full_like, None, _fill_vjp)
for function, make in list(primitive_vjps.items()):
    match name := function.__name__:
        case "diag" | "diagonal" | "repeat" | "tile" | "tril" | "triu":
            defvjp(function, partial(_copies_vjp, function))
        case "transpose":  # It was wrong for negative axes.
            defvjp(function, _transpose_vjp)
        case "where":  # This and the next two didn't sum over the axes that they broadcast.
            defvjp(function, None, _if_vjp, _else_vjp)
        case "clip":
            defvjp(function, _clip_vjp)
        case "full":
            defvjp(function, None, _fill_vjp)
        case _ if name in WRONG:
            defvjp_argnums(function, partial(_refusing, name, make))
