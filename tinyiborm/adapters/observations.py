"""Flattens an observation into a vector, without changing any of its numbers.

Gymnasium's own `flatten` gives the same layout. But it casts each value to the type of the declared
space, which can round the value or make it overflow.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.checks import shaped

Flatten = Callable[[Any], Array]


def has_fixed_size(space: Any) -> bool:
    with suppress(AttributeError, NotImplementedError):  # A custom space may lack this.
        return bool(space.is_np_flattenable)
    return False


def is_free_text(space: Any) -> bool:
    with suppress(NotImplementedError):
        return not has_fixed_size(space) and isinstance(space.sample(), str)
    return False


def _one_hots(field: str, starts: Any, counts: Any) -> Flatten:
    """For a Discrete or a MultiDiscrete space: a one-hot vector for each of its numbers."""
    starts, counts = np.ravel(starts).tolist(), np.ravel(counts).tolist()

    def flatten(value: Any) -> Array:
        given = [value] if type(value) is int else shaped(field, np.ravel(value), ("n",)).tolist()
        flat, offset = np.zeros(sum(counts)), 0
        for number, start, count in zip(given, starts, counts, strict=True):
            if not start <= number < start + count or number % 1:
                raise UserError(
                    f"{field} holds {number}, and its space allows only whole numbers "
                    f"from {start} to {start + count - 1}"
                )
            flat[offset + int(number) - start] = 1
            offset += count
        return flat

    return flatten


def _one_of(options: list[Flatten], size: int) -> Flatten:
    """For a OneOf space: the index of the chosen subspace, and then the flattened value.

    As in Gymnasium, a short value is padded with its first entry.
    """

    def flatten(value: Any) -> Array:
        number, chosen = value
        flat = options[range(len(options)).index(number)](chosen)
        return np.concatenate([[number], flat, np.full(size - 1 - len(flat), flat[0])])

    return flatten


def _part(field: str, space: Any) -> Flatten:
    gym = import_extra("gymnasium", "gym").spaces
    size = gym.flatdim(space)
    if isinstance(space, gym.Box | gym.MultiBinary):
        return lambda value: shaped(field, np.ravel(value), (size,))
    if isinstance(space, gym.Discrete):
        return _one_hots(field, space.start, space.n)
    if isinstance(space, gym.MultiDiscrete):
        return _one_hots(field, space.start, space.nvec)
    if isinstance(space, gym.Dict):
        named = {key: _part(f"{field}, at {key!r},", part) for key, part in space.items()}
        return lambda value: np.concatenate([part(value[key]) for key, part in named.items()])
    if isinstance(space, gym.Tuple):
        parts = [_part(field, part) for part in space.spaces]
        return lambda value: np.concatenate([f(x) for f, x in zip(parts, value, strict=True)])
    if isinstance(space, gym.OneOf):
        return _one_of([_part(field, part) for part in space.spaces], size)
    return lambda value: shaped(field, gym.flatten(space, value), (size,))


def flattener(agent: Any, space: Any) -> Flatten:
    """The function that flattens this agent's observations."""
    field = f"the task's observation for {agent}"
    if not has_fixed_size(space):
        raise UserError(f"observations of {space} can't be made a vector of fixed size")
    if isinstance(space, import_extra("gymnasium", "gym").spaces.Box):
        return lambda value: shaped(field, value, space.shape).ravel()
    whole = _part(field, space)

    def flatten(value: Any) -> Array:
        try:
            return whole(value)
        except UserError:
            raise
        except (ValueError, TypeError, LookupError) as error:
            raise UserError(f"{field} is {value!r:.60}; expected one of {space}") from error

    return flatten
