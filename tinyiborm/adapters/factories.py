"""Turns the name after --env into an env factory: a function that makes the environment.

A name can only select an environment's constructor, never an arbitrary function.
"""

import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tinyiborm.adapters.copies import seeded_globals
from tinyiborm.common import UserError
from tinyiborm.common.imports import find_module, import_extra, import_named, is_module_name
from tinyiborm.common.settings import literal

BUILT_IN = "navigation, foraging-8x8-2p-3f and the like, levers, tictactoe or go5"
FORMS = f"{BUILT_IN}; a Gymnasium or PettingZoo id, a PettingZoo module or module:Class"
ENVIRONMENTS = {("gymnasium", "Env"), ("pettingzoo", "ParallelEnv"), ("pettingzoo", "AECEnv")}
OLD_GYM = (
    "If the environment has the old Gym interface, wrap it in shimmy's GymV21CompatibilityV0. "
    "Or let reset(seed=None, options=None) return (observation, info), "
    "and step() return five values"
)

EnvFactory = Callable[..., Any]  # Each call makes one environment.


def is_task(thing: Any) -> bool:
    return all(callable(getattr(thing, m, None)) for m in ("reset", "observe", "step", "keep"))


def is_playable(thing: Any) -> bool:
    """Whether this is a task or an environment, or the class of one."""
    kind = thing if isinstance(thing, type) else type(thing)
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    if ("gym", "Env") in bases and not (is_task(thing) or bases & ENVIRONMENTS):
        raise UserError(f"{kind.__name__} is made for the package gym, not gymnasium. {OLD_GYM}")
    return is_task(thing) or bool(bases & ENVIRONMENTS)


def keywords(given: Any) -> dict[str, Any]:
    """Parse --env-arg, given as a dictionary, a dictionary's text, or NAME=VALUE strings."""
    if isinstance(given, str):
        given = [given] * bool(given)
    if isinstance(given, list | tuple) and len(given) == 1 and str(given[0]).startswith("{"):
        given = literal(str(given[0]))
    if isinstance(given, dict):
        for name, value in given.items():
            if not isinstance(name, str) or repr(literal(repr(value))) != repr(value):
                raise UserError(f"--env-arg {name} must be a plain value, which a run can record")
        return dict(sorted(given.items()))
    found = {}
    for pair in given if isinstance(given, list | tuple) else [given]:
        name, equals, value = (part.strip() for part in str(pair).partition("="))
        if not equals or not name.isidentifier():
            raise UserError(f"--env-arg must be NAME=VALUE, not {pair!r}")
        if name in found:
            raise UserError(f"--env-arg gives {name} twice")
        found[name] = literal(value)
    return keywords(found)


def make_env(name: str, factory: EnvFactory, **more: Any) -> Any:
    """Make an environment. PettingZoo's AEC environments are converted to its parallel API."""
    try:
        with warnings.catch_warnings(), seeded_globals(0):  # A fixed seed builds all copies alike.
            warnings.simplefilter("ignore", DeprecationWarning)
            made = factory(**more)
        if is_task(made) or not hasattr(made, "agent_iter"):
            return made
        conversions = import_module("pettingzoo.utils.conversions")
        if made.metadata.get("is_parallelizable"):
            return conversions.aec_to_parallel(made)
        return conversions.turn_based_aec_to_parallel(made)
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise UserError(f"can't make {name}: {cause:.400}") from error


def _in_pettingzoo(name: str) -> Any:
    """The entry in PettingZoo's registry, or None. Its older releases have no registry."""
    zoo = vars(import_module("pettingzoo")) if find_spec("pettingzoo") else {}
    entries = zoo.get("aec_registry", {}) | zoo.get("parallel_registry", {})
    found = entries.get(re.sub(r"_(v\d+)$", r"-\1", name))
    family = [each for each in entries if each.startswith(name.partition("/")[0] + "/")]
    if family and not found:
        raise UserError(f"PettingZoo has no {name}, but it has {', '.join(family)}")
    return found


def _registered(name: str, gym_id: str, arguments: dict[str, Any]) -> EnvFactory:
    if ":" in gym_id or not gym_id:
        raise UserError(f"--env must be {FORMS}, not {name!r}")
    try:
        gym = import_extra("gymnasium", "gym")
    except UserError as error:
        raise UserError(f"{name} is not {BUILT_IN}. If it is a Gymnasium id, {error}") from error
    if gym_id not in gym.registry and (spec := _in_pettingzoo(gym_id)):
        return partial(spec.make, **arguments)
    entry = gym.registry.get(gym_id, gym_id)  # For a wrong id, Gymnasium suggests a right one.
    if "max_episode_steps" in arguments.keys() & getattr(entry, "kwargs", ()):
        # `gym.make` takes this keyword for its own time limit, and doesn't pass it on.
        entry = replace(entry, kwargs=entry.kwargs | arguments)
    return partial(gym.make, entry, **{"disable_env_checker": True} | arguments)


def find_factory(name: str, arguments: dict[str, Any]) -> EnvFactory:
    module_name, colon, member = name.partition(":")
    if colon:
        module = import_named(module_name)
        found = getattr(module, member, None)
        if isinstance(found, type) and is_playable(found):
            return partial(found, **arguments)
        ids = getattr(sys.modules.get("gymnasium"), "registry", ())
        if member in ids or not member.isidentifier():
            return _registered(name, member, arguments)
        raise UserError(
            f"{module_name} has no class {member} that is a tinyiborm.Task, a Gymnasium Env "
            "or a PettingZoo environment"
        )
    if package := find_module(name):
        turn_based = hasattr(package, "raw_env") and not hasattr(package, "parallel_env")
        if not callable(make := getattr(package, "env" if turn_based else "parallel_env", None)):
            raise UserError(f"the module {name} has no parallel_env: name a class, as {name}:Class")
        return partial(make, **arguments)
    if "." in name and is_module_name(name):
        import_named(name)
    return _registered(name, name, arguments)


def registered_spec(env: str) -> Any:
    """Gymnasium's record of this id, or None. It imports nothing."""
    return getattr(sys.modules.get("gymnasium"), "registry", {}).get(env.rpartition(":")[2])
