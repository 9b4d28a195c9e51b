"""Traits by which a sweep notices that a user's method or task has been edited."""

import sys
import sysconfig
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tinyiborm.envs.outside.copies import layers
from tinyiborm.envs.outside.kind import OutsideKind
from tinyiborm.envs.outside.recipes import is_task
from tinyiborm.envs.returns import random_play
from tinyiborm.experiments.plans import Plan

INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
Traits = dict[str, Any]


def _is_users(thing: Any) -> bool:
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    package = (module or "builtins").partition(".")[0]
    return package not in {"tinyiborm", *sys.stdlib_module_names} and not file.startswith(INSTALLED)


def _mentioned(code: CodeType) -> list[str]:
    inner = (_mentioned(each) for each in code.co_consts if isinstance(each, CodeType))
    return sum(inner, list(code.co_names))


def _digests(roots: list[Any]) -> Traits:
    """A digest of every function, class and constant of the user's that the roots lead to."""
    digests, seen = {}, set()

    def note(prefix: str, members: dict[str, Any]) -> None:
        for name, member in members.items():
            if (key := f"`{prefix}.{name}`") not in digests:
                digests[key] = ""  # This ends the recursion where code mentions itself.
                digests[key] = sha256(repr(essence(member)).encode()).hexdigest()[:16]

    def essence(thing: Any) -> Any:
        if isinstance(thing, int | float | str | bytes | np.ndarray | np.generic):
            return np.asarray(thing).tolist()
        if isinstance(thing, list | tuple | dict):
            return list(map(essence, thing.items() if isinstance(thing, dict) else thing))
        if isinstance(thing, set | frozenset):
            return sorted(repr(essence(part)) for part in thing)
        if isinstance(thing, CodeType):  # Comments and line numbers are no part of these.
            return essence((thing.co_code, thing.co_names, thing.co_consts))
        if isinstance(thing, property | staticmethod | classmethod):
            return essence(thing.fget if isinstance(thing, property) else thing.__func__)
        name = getattr(thing, "__name__", type(thing).__name__)
        if not _is_users(thing) or id(thing) in seen:
            return name
        seen.add(id(thing))
        if isinstance(thing, FunctionType):
            used = (n for n in _mentioned(thing.__code__) if n in thing.__globals__)
            note(thing.__module__, {n: thing.__globals__[n] for n in used})
            enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
            return essence((thing.__code__, thing.__defaults__, thing.__kwdefaults__, enclosed))
        everything = getattr(thing, "__dict__", {}).items()
        members = {k: v for k, v in everything if callable(v) or not k.startswith("__")}
        if isinstance(thing, type):
            note(name, members | {"__bases__": thing.__bases__, "__dict__": sorted(members)})
        elif isinstance(thing, ModuleType):
            note(name, members)
        else:
            return essence((type(thing), members))
        return name

    essence(roots)
    return digests


def _traits(plan: Plan) -> Traits:
    """The code of its method and partners. Of an outside task, also how it plays at random."""
    code = [plan.method_type, *plan.functions.values()]
    if not isinstance(plan.kind, OutsideKind):
        return _digests(code)
    rng, task = np.random.default_rng(0), plan.kind.make(plan.method_type.needs)
    seen, steps = zip(*random_play(task, seed=0, budget=400), strict=True)
    plan.kind.close(task)
    played = {
        "what random play sees": np.concatenate([each.own for each in seen]),
        "what random play earns": np.concatenate([step.rewards for step in steps]),
    }
    traits: Traits = {name: f"{np.sum(x * rng.random(x.shape)):.4g}" for name, x in played.items()}

    if not is_task(made := plan.kind.recipe()):
        made.reset(seed=0)
        made.close()
    wrapped = layers(made)
    if plan.own_task:  # No setting describes a task object, so its attributes have to.
        plain = {k: v for k, v in vars(wrapped[-1]).items() if isinstance(v, int | float | str)}
        traits |= {f"`{name}`": value for name, value in plain.items()}
        traits["class"] = type(wrapped[-1]).__qualname__
    held = [value for layer in wrapped for value in vars(layer).values() if callable(value)]
    return _digests([*code, *map(type, wrapped), *held]) | traits


def steady_traits(plan: Plan) -> Traits:
    """Those that come out the same twice, as a counter or an unseeded generator would not."""
    first, second = _traits(plan), _traits(plan)
    return {name: value for name, value in first.items() if value == second.get(name)}
