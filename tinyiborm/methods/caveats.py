"""Warnings that are printed before training, where a method is known to fail on a task."""

from typing import Any


def caveat(kind: Any, config: Any) -> str:
    """A warning if the method, with its defaults, doesn't learn this built-in task. Else ""."""
    if kind.name == "navigation" and not kind.strangers:
        largest_teams = {"iborm-belief": 3, "smadqn": 8, "dqn": 3, "ppo": 4, "a2c": 2}
        most = next((n for family, n in largest_teams.items() if config.is_of(family)), 50)
        if kind.agents > most:
            better = "iborm learns this task"
            if kind.agents > 8:
                better = "iborm-set learns teams of up to 50"
            return (
                f"with {kind.agents} agents this method seldom learns, if at all. --algo {better}."
            )
        if config.is_of("qmix"):
            return "this method learns navigation on about half of all seeds. --algo vdn is surer."
    is_a_crowd = kind.name == "navigation" and kind.strangers and kind.agents >= 5
    if is_a_crowd and config.is_of("dqn") and not config.is_of("iborm-belief"):
        return "with this many strangers, this method learns badly. --algo iborm-belief does well."
    if kind.name == "foraging" and kind.view == "raw" and config.is_of("a2c"):
        return "this method often fails on the raw view. --algo ppo learns this task."
    is_short_sighted = kind.name == "foraging" and kind.rules.sight
    if is_short_sighted and config.is_of("dqn", "a2c") and not config.history:
        return "with no --history this method leaves much of the food. --algo ppo learns this task."
    return ""
