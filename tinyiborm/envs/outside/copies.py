"""Copies of an environment: each as it was given, and each with random numbers of its own."""

import gc
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.random import mtrand

from tinyiborm.common.imports import import_extra

_LENT = np.random.MT19937()


def layers(env: Any) -> list[Any]:
    """An environment, and all that it wraps, from the outside in."""
    inner = vars(env).get("env", vars(env).get("aec_env"))
    return [env, *layers(inner)] if hasattr(inner, "__dict__") else [env]


def attributes(env: Any) -> list[dict[str, Any]]:
    """Each layer's attributes, but for those that can't be copied, such as a window or a font."""
    kept: list[dict[str, Any]] = []
    for layer in layers(env):
        kept.append({})
        for name, value in vars(layer).items():
            with suppress(Exception):
                import_extra("cloudpickle", "gym").dumps(value)
                kept[-1][name] = value
    return kept


def copied(env: Any, kept: list[dict[str, Any]], render_mode: str | None = None) -> Any:
    """Some environments copy themselves by running their constructor again, which forgets later
    changes. So the copy is also given the original's `attributes`."""
    env, kept = deepcopy((env, kept))
    for depth, values in enumerate(kept):
        vars(layers(env)[depth]).update(values)
    return env


def generators_in(env: Any) -> list[Any]:
    """The random generators that an environment holds, however deep."""
    getattr(env.unwrapped, "np_random", None)  # Gymnasium makes this one on its first use.
    parts, seen = [env], {id(env)}
    for part in parts:
        if not isinstance(part, type | ModuleType | FunctionType):  # These lead to everything.
            new = {id(each): each for each in gc.get_referents(part) if id(each) not in seen}
            seen.update(new)
            parts += new.values()
    return [part for part in parts if isinstance(part, np.random.BitGenerator | random.Random)]


def reseed(generators: list[Any], seed: int) -> None:
    for number, generator in enumerate(generators, start=seed + 1):
        if isinstance(generator, random.Random):
            generator.seed(number)
        else:
            generator.state = type(generator)(number).state


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Lends an environment seeded global generators, and then gives the user's own back."""
    numpy_generator, python_state = mtrand.get_bit_generator(), random.getstate()
    mtrand.set_bit_generator(_LENT)  # This is far quicker than saving NumPy's state.
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        mtrand.set_bit_generator(numpy_generator)
        random.setstate(python_state)
