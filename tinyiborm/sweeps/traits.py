"""Traits by which a sweep notices that a user's method or task has been edited."""

from typing import Any

import numpy as np

from tinyiborm.common.digests import digests
from tinyiborm.envs.outside.copies import layers
from tinyiborm.envs.outside.kind import OutsideKind
from tinyiborm.envs.outside.recipes import is_task
from tinyiborm.envs.returns import random_play
from tinyiborm.experiments.plans import Plan

Traits = dict[str, dict[str, Any]]  # for "method" and for "task": a value for each trait's name


def _of_code(*code: Any) -> dict[str, Any]:
    return {f"`{name}`" if name else "its code": digest for name, digest in digests(code).items()}


def _of_task(plan: Plan) -> dict[str, Any]:
    """Its code, and how it plays at random."""
    if not isinstance(plan.kind, OutsideKind):
        return {}
    rng, task = np.random.default_rng(0), plan.kind.make(plan.method_type.needs)
    seen, steps = zip(*random_play(task, seed=0, budget=400), strict=True)
    plan.kind.close(task)
    played = {
        "what random play sees": np.concatenate([each.own for each in seen]),
        "what random play earns": np.concatenate([step.rewards for step in steps]),
    }
    traits: dict[str, Any] = {
        name: f"{np.sum(x * rng.random(x.shape)):.4g}" for name, x in played.items()
    }

    if not is_task(made := plan.kind.recipe()):
        made.reset(seed=0)
        made.close()
    wrapped = layers(made)
    if plan.own_task:  # No setting describes a task object, so its attributes have to.
        plain = {k: v for k, v in vars(wrapped[-1]).items() if isinstance(v, int | float | str)}
        traits |= {f"`{name}`": value for name, value in plain.items()}
        traits["class"] = type(wrapped[-1]).__qualname__
    held = [value for layer in wrapped for value in vars(layer).values() if callable(value)]
    return _of_code(*map(type, wrapped), *held) | traits


def steady_traits(plan: Plan) -> Traits:
    """Those that come out the same twice, as a counter or an unseeded generator would not."""
    first, second = ({"task": _of_task(plan), "method": _of_code(plan.method_type)} for _ in "12")
    return {
        owner: {name: value for name, value in traits.items() if value == second[owner].get(name)}
        for owner, traits in first.items()
    }
