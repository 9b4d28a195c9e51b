"""From the name after --env to a recipe for the environment. Only constructors are called."""

import ast
import pickle
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from tinyiborm.common import UserError
from tinyiborm.common.imports import find_module, import_extra, import_named, is_module_name

BUILT_IN = "navigation, foraging-8x8-2p-3f and the like, tictactoe or go5"
FORMS = f"{BUILT_IN}; a Gymnasium id, a PettingZoo module or module:Class"


def is_task(thing: Any) -> bool:
    return all(callable(getattr(thing, m, None)) for m in ("reset", "observe", "step", "keep"))


def is_environment(kind: type) -> bool:
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    return bool(bases & {("gymnasium", "Env"), ("pettingzoo", "ParallelEnv")})


def literal(text: str) -> Any:
    """A Python literal, true or false, or else the text itself."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return text


def keywords(given: Any) -> dict[str, Any]:
    """From a dictionary, its text, or one or more of NAME=VALUE."""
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


class Recipe:
    """Makes one environment at each call."""

    def __init__(self, name: str, make: Callable[..., Any]) -> None:
        self.name, self.make = name, make

    def __call__(self, **more: Any) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # an error says it again
                return self.make(**more)
        except Exception as error:
            cause = " ".join(str(error).split()) or type(error).__name__
            raise UserError(f"can't make {self.name}: {cause:.400}") from error


class RegisteredRecipe(Recipe):
    """Takes its entry in Gymnasium's registry along to workers, even if that is a lambda."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.name, import_extra("cloudpickle", "gym").dumps(self.make))


def _unpickled(name: str, make: bytes) -> Recipe:
    return RegisteredRecipe(name, pickle.loads(make))


def _registered(name: str, gym_id: str, arguments: dict[str, Any]) -> Recipe:
    if ":" in gym_id or not gym_id:
        raise UserError(f"--env must be {FORMS}, not {name!r}")
    try:
        gym = import_extra("gymnasium", "gym")
    except UserError as error:
        raise UserError(f"{name} is not {BUILT_IN}. If it is a Gymnasium id, {error}") from error
    entry = gym.registry.get(gym_id, gym_id)  # for a wrong id, Gymnasium suggests a right one
    return RegisteredRecipe(
        name, partial(gym.make, entry, **{"disable_env_checker": True} | arguments)
    )


def find_recipe(name: str, arguments: dict[str, Any]) -> Recipe:
    module_name, colon, member = name.partition(":")
    if colon:
        module = import_named(module_name)
        if not member.isidentifier():
            return _registered(name, member, arguments)
        found = getattr(module, member, None)
        if isinstance(found, type) and (is_task(found) or is_environment(found)):
            return Recipe(name, partial(found, **arguments))
        if found is None and member in getattr(find_module("gymnasium"), "registry", ()):
            return _registered(name, member, arguments)
        raise UserError(
            f"{module_name} has no class {member} that is a tinyiborm.Task, a Gymnasium Env "
            "or a PettingZoo ParallelEnv"
        )
    if package := find_module(name):
        if not callable(getattr(package, "parallel_env", None)):
            raise UserError(f"the module {name} has no parallel_env: name a class, as {name}:Class")
        return Recipe(name, partial(package.parallel_env, **arguments))
    if "." in name and is_module_name(name):
        import_named(name)
    return _registered(name, name, arguments)
