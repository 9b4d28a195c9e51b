"""Repairs the gradients that autograd 1.8 and 1.9 silently get wrong.

Importing this module corrects the common cases, and makes the other cases raise an error. Only
autograd's own functions are changed.
"""

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import make_vjp
from autograd.core import primitive_vjps
from autograd.extend import VJPNode, defvjp, defvjp_argnums
from autograd.numpy import numpy_wrapper
from autograd.numpy.numpy_vjps import unbroadcast_f
from autograd.tracer import getval, notrace_primitives

from tinyiborm.common import Array, UserError

# The gradients of the SUSPECTS are wrong for some shapes and options. The gradients of the
# REDUCTIONS are wrong only with an option that autograd ignores, such as `where`.
SUSPECTS = ("cross", "kron", "linspace", "norm", "outer", "solve")
REDUCTIONS = ("mean", "prod", "std", "sum", "var")
SAFE_OPTIONS = {"axis", "ddof", "dtype", "keepdims"}

_verdicts: dict[str, bool] = {}  # Whether the gradient is right, for each call signature.


def _signature(value: Any) -> Any:
    """What a gradient check depends on: an array's shape, and whether it is an all-true mask."""
    value = getval(value)
    if isinstance(value, np.ndarray | np.floating | float | list) and np.isfinite(value).all():
        return np.shape(value), np.asarray(value).dtype == bool and np.all(value)
    return value


def _is_right(
    function: Callable, make_gradient: Callable, argnum: int, args: Any, options: Any
) -> bool:
    """Compares the gradient for one argument with finite differences, on random numbers."""
    rng, args = np.random.default_rng(0), list(map(getval, args))
    for index, value in enumerate(args):
        if index == argnum or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
            args[index] = rng.normal(size=np.shape(value))
    x, out = args[argnum], function(*args, **options)
    weights, step = rng.normal(size=np.shape(out)), 1e-7 * rng.normal(size=x.shape)

    def total(moved: Array) -> float:
        return np.nansum(weights * function(*args[:argnum], moved, *args[argnum + 1 :], **options))

    try:
        (grad,) = make_gradient((argnum,), out, args, options)(weights)
    except ValueError:  # Autograd's gradient failed on mismatched shapes.
        return False
    change = (total(x + step) - total(x - step)) / 2
    return np.shape(grad) == x.shape and np.isclose(np.sum(grad * step), change, 1e-3, 1e-12)


def _checked(
    function: Callable, make_gradient: Callable, wanted: Any, out: Array, args: Any, options: Any
) -> Any:
    """Return autograd's own gradient, after checking it once for each call signature."""
    if "correction" in options:  # This is NumPy 2's name for `ddof`, which autograd doesn't know.
        options = dict(options)
        options["ddof"] = options.pop("correction")
    for argnum in wanted if function.__name__ in SUSPECTS or options.keys() - SAFE_OPTIONS else ():
        signatures = (
            list(map(_signature, args)),
            {name: _signature(value) for name, value in options.items()},
        )
        call = repr((function, argnum, signatures))
        if call not in _verdicts:
            _verdicts[call] = _is_right(function, make_gradient, argnum, args, options)
        if not _verdicts[call]:
            raise UserError(
                f"autograd's gradient of {function.__name__} is wrong for these arguments: write "
                "it out with plain arithmetic, as in sqrt(sum(x * x, -1, keepdims=True)) for a norm"
            )
    return make_gradient(wanted, out, args, options)


def _copies_vjp(function: Callable, out: Array, x: Array, *args: Any, **options: Any) -> Callable:
    """The gradient of a function that only copies entries of x, such as `tile`.

    Applying the function to the entries' indices shows where each entry goes. The function is then
    equivalent to indexing, whose gradient autograd gets right. The indices start at 1, so that 0
    can stand for a zero that the function fills in.
    """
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


# Some releases of autograd wrap a primitive in a plain function, so we search autograd's modules
# for the primitives themselves.
_members = [each for module in (anp, numpy_wrapper, anp.linalg) for each in vars(module).values()]
_primitives = {
    f.__name__: f for f in _members if isinstance(f, FunctionType) and f in primitive_vjps
}

# Autograd treated `full_like` as a constant, whatever its fill value.
notrace_primitives[VJPNode].discard(anp.full_like)
defvjp(anp.full_like, None, _fill_vjp)
# The gradients of `full`, `where` and `clip` didn't sum over the axes that were broadcast.
defvjp(_primitives["full"], None, _fill_vjp)
defvjp(_primitives["where"], None, _if_vjp, _else_vjp)
defvjp(_primitives["clip"], _clip_vjp)
# The gradient of `transpose` was wrong for negative axes.
defvjp(_primitives["transpose"], _transpose_vjp)
for name in ("diag", "diagonal", "repeat", "tile", "tril", "triu"):
    defvjp(_primitives[name], partial(_copies_vjp, _primitives[name]))
for name in (*SUSPECTS, *REDUCTIONS):
    defvjp_argnums(
        _primitives[name], partial(_checked, _primitives[name], primitive_vjps[_primitives[name]])
    )
