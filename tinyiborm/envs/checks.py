"""Converts values from the user's code to arrays, or raises an error that says what is wrong."""

import math
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError

Shape = tuple[int | str, ...]  # A name in place of a number allows any size.


def _refusal(field: str, found: str, shape: Shape) -> UserError:
    expected = str(shape).replace("'", "")
    return UserError(f"{field} {' '.join(found.split())}; expected numbers of shape {expected}")


def shaped(field: str, value: Any, shape: Shape) -> Array:
    """A copy of `value`, which must be numbers in this shape."""
    try:
        array = np.array(value)
    except ValueError as error:
        raise _refusal(field, "has rows of unequal lengths", shape) from error
    if array.dtype.kind not in "biuf":
        raise _refusal(field, f"is {value!r:.60}", shape)
    if array.shape != shape:
        sizes = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or any(type(n) is int and got != n for got, n in sizes):
            raise _refusal(field, f"has shape {array.shape}", shape)
    return array


def numbers(field: str, value: Any, shape: Shape, dtype: type = np.float32) -> Array:
    """Check for finite numbers. Return them as `dtype`, or as float64 if they need it."""
    array = shaped(field, value, shape)
    if array.size and not (peak := float(np.abs(array).max())) < 1e30:
        found = "NaN" if math.isnan(peak) else f"{peak:g}"
        raise UserError(f"{field} holds {found}; expected finite numbers within ±1e30")
    return array.astype(np.promote_types(array.dtype, dtype), copy=False)


def whole_numbers(field: str, value: Any, shape: Shape, low: int, high: int) -> Array:
    array = shaped(field, value, shape)
    if array.size and (wrong := (array < low) | (array > high) | (array % 1 != 0)).any():
        found = array[wrong].item(0)
        raise UserError(f"{field} holds {found:g}; expected whole numbers from {low} to {high}")
    return array.astype(int, copy=False)


def flags(field: str, value: Any, shape: Shape) -> Array:
    array = shaped(field, value, shape)
    return array if array.dtype == bool else whole_numbers(field, array, shape, 0, 1) == 1
