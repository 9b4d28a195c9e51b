"""Autograd 1.8 and 1.9 get some gradients wrong, without an error. Importing this file mends the
common ones, and makes the others raise. It touches none but autograd's own functions."""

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

# These are wrong for some shapes and options, and the reductions only if they are given an
# option that their gradients pass over, such as `where`.
SUSPECTS = ("cross", "kron", "linspace", "norm", "outer", "solve")
REDUCTIONS = ("mean", "prod", "std", "sum", "var")
SAFE_OPTIONS = {"axis", "ddof", "dtype", "keepdims"}

_verdicts: dict[str, bool] = {}  # for each form of call: whether its gradient is right


def _form(value: Any) -> Any:
    """All that matters of an argument: an array's shape, and whether a mask leaves anything out."""
    value = getval(value)
    if isinstance(value, np.ndarray | np.floating | float | list) and np.isfinite(value).all():
        return np.shape(value), np.asarray(value).dtype == bool and np.all(value)
    return value


def _is_right(function: Callable, make: Callable, place: int, args: Any, options: Any) -> bool:
    """Compares the gradient for one argument with finite differences, on random numbers."""
    rng, args = np.random.default_rng(0), list(map(getval, args))
    for index, value in enumerate(args):
        if index == place or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
            args[index] = rng.normal(size=np.shape(value))
    x, out = args[place], function(*args, **options)
    weights, step = rng.normal(size=np.shape(out)), 1e-7 * rng.normal(size=x.shape)

    def total(moved: Array) -> float:
        return np.nansum(weights * function(*args[:place], moved, *args[place + 1 :], **options))

    try:
        (grad,) = make((place,), out, args, options)(weights)
    except ValueError:  # Its shapes don't fit together.
        return False
    change = (total(x + step) - total(x - step)) / 2
    return np.shape(grad) == x.shape and np.isclose(np.sum(grad * step), change, 1e-3, 1e-12)


def _checked(
    function: Callable, make: Callable, wanted: Any, out: Array, args: Any, options: Any
) -> Any:
    """Autograd's own gradient, once finite differences have borne it out for this form of call."""
    if "correction" in options:  # This is NumPy 2's name for `ddof`, which autograd doesn't know.
        options = dict(options)
        options["ddof"] = options.pop("correction")
    for place in wanted if function.__name__ in SUSPECTS or options.keys() - SAFE_OPTIONS else ():
        forms = list(map(_form, args)), {name: _form(value) for name, value in options.items()}
        call = repr((function, place, forms))
        if call not in _verdicts:
            _verdicts[call] = _is_right(function, make, place, args, options)
        if not _verdicts[call]:
            raise UserError(
                f"autograd's gradient of {function.__name__} is wrong for these arguments: write "
                "it out with plain arithmetic, as in sqrt(sum(x * x, -1, keepdims=True)) for a norm"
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


# Some releases wrap a primitive in a plain function, so we look for them in autograd's modules.
_members = [each for module in (anp, numpy_wrapper, anp.linalg) for each in vars(module).values()]
_own = {f.__name__: f for f in _members if isinstance(f, FunctionType) and f in primitive_vjps}

notrace_primitives[VJPNode].discard(anp.full_like)  # It counted as constant in its value.
defvjp(anp.full_like, None, _fill_vjp)
defvjp(_own["full"], None, _fill_vjp)  # This and the next two didn't sum over what they broadcast.
defvjp(_own["where"], None, _if_vjp, _else_vjp)
defvjp(_own["clip"], _clip_vjp)
defvjp(_own["transpose"], _transpose_vjp)  # It was wrong for negative axes.
for name in ("diag", "diagonal", "repeat", "tile", "tril", "triu"):
    defvjp(_own[name], partial(_copies_vjp, _own[name]))
for name in (*SUSPECTS, *REDUCTIONS):
    defvjp_argnums(_own[name], partial(_checked, _own[name], primitive_vjps[_own[name]]))
