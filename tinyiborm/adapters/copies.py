"""Makes faithful copies of an environment, and gives each copy its own random numbers."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.random import mtrand

from tinyiborm.adapters.walking import GENERATOR, Walk
from tinyiborm.common import UserError
from tinyiborm.common.imports import import_extra

_ENV_GENERATOR = np.random.MT19937()

NORMALISES = "would keep different statistics in each copy, and training already normalises"
# Gymnasium's wrappers that can't work here. Each reason follows the wrapper's name in a message.
UNFIT_WRAPPERS = {
    "NormalizeObservation": NORMALISES,
    "NormalizeReward": NORMALISES,
    "RecordVideo": "would have all copies write to one file: use `render` on the trained run",
    "HumanRendering": "would open a window for each copy: use `render` on the trained run",
    "ClipAction": "hides the actions' bounds, and policies already stay within those bounds",
}


def layers(env: Any) -> list[Any]:
    """List an environment's wrappers from the outside in, ending with the environment itself."""
    inner = vars(env).get("env", vars(env).get("aec_env"))
    return [env, *layers(inner)] if hasattr(inner, "__dict__") else [env]


def declared(env: Any, name: str) -> list[Any]:
    """The values of an attribute, in each of an environment's layers that has it."""
    return [value for layer in layers(env) if (value := getattr(layer, name, None)) is not None]


def refuse_unfit_wrappers(env: Any) -> None:
    reasons = [
        f"{base.__name__} {UNFIT_WRAPPERS[base.__name__]}"
        for layer in layers(env)
        for base in type(layer).__mro__
        if base.__module__.startswith("gymnasium.") and base.__name__ in UNFIT_WRAPPERS
        if getattr(layer, "update_running_mean", True)  # Frozen statistics are equal in all copies.
    ]
    if reasons:
        raise UserError(
            "an environment is copied for each parallel episode, so remove these wrappers. "
            + ". ".join(reasons)
        )


def _attributes(env: Any) -> list[dict[str, Any]]:
    """Each layer's attributes, except those that can't be copied, such as a window or a font."""
    kept: list[dict[str, Any]] = []
    for layer in layers(env):
        kept.append({})
        for name, value in vars(layer).items():
            with suppress(Exception):
                import_extra("cloudpickle", "gym").dumps(value)
                kept[-1][name] = value
    return kept


class Original:
    """An env factory that copies the user's environment. The original itself is never stepped."""

    def __init__(self, env: Any, attributes: list[dict[str, Any]] | None = None) -> None:
        self.env = env
        for depth, values in enumerate(attributes or ()):
            vars(layers(env)[depth]).update(values)

    def __reduce__(self) -> tuple[Any, ...]:
        """Give a copy the original's attributes too.

        Some environments copy themselves by running their constructor again, which would lose any
        changes that the user has made since.
        """
        return Original, (self.env, _attributes(self.env))

    def __call__(self, render_mode: str | None = None) -> Any:
        return deepcopy(self).env

    def digest(self) -> str:
        """A hash that changes whenever the user modifies her environment, as in a curriculum."""
        return Walk(list(map(vars, layers(self.env)))).digest()


def generators_in(env: Any) -> list[Any]:
    """Find the random generators among an environment's attributes, at any depth."""
    getattr(env.unwrapped, "np_random", None)  # Gymnasium creates `np_random` on first use.
    owned = Walk(list(map(vars, layers(env)))).objects
    return [part for part in owned if isinstance(part, GENERATOR)]


def reseed(generators: list[Any], seed: int) -> None:
    for number, generator in enumerate(generators, start=seed + 1):
        if isinstance(generator, random.Random):
            generator.seed(number)
        else:
            generator.state = type(generator)(number).state


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed NumPy's and Python's global generators inside the block, and restore them after it."""
    numpy_generator, python_state = mtrand.get_bit_generator(), random.getstate()
    # Swapping generators is much faster than saving NumPy's state.
    mtrand.set_bit_generator(_ENV_GENERATOR)
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        mtrand.set_bit_generator(numpy_generator)
        random.setstate(python_state)
