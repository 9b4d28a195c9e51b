"""Reads run folders of format 1 as if they had today's format. Their files are left as they are."""

import re
from typing import Any

from tinyiborm.common import Arrays
from tinyiborm.engine.optim import Adam


def current_settings(algo: str, own_task: bool, old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 listed options that the run's task didn't have, and both lengths for A2C."""
    settings, navigates = dict(old), old.get("env", "navigation") == "navigation"
    if "steps" in old and "episodes" in old:
        settings["steps" if navigates else "episodes"] = None
    if algo == "iborm-set":  # it shaped by d², and each agent took its own best target
        settings |= {"shaping_power": 2, "keep_bonus": 0, "sharpness": 1, "rounding": False}
    if own_task or not navigates:
        for name in ("agents", "strangers", "distractors"):
            settings.pop(name, None)
    if own_task:
        settings.pop("env", None)
        settings["time_limit"] = 10**9
    elif not navigates and "steps" in old:  # a Gymnasium task
        settings["masks"] = False
    return settings


def current_arrays(old: Arrays) -> Arrays:
    """Format 1 kept m / (1 - β1) and v / (1 - β2), and its critics climbed where ours descend."""
    arrays = {}
    for name, array in old.items():
        if adam := re.fullmatch(r"(.*optimizer.*)/(first|second)/([^/]+)", name):
            owner, moment, network = adam.groups()
            sign = -1 if owner.startswith("bottleneck/critics/") else 1
            letter, factor = (
                ("m", sign * (1 - Adam.beta1)) if moment == "first" else ("v", 1 - Adam.beta2)
            )
            name, array = f"{owner}/{letter}/{network}", factor * array
        arrays[name.replace("bottleneck/critics/", "estimators/")] = array
    return arrays
