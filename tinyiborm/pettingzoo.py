"""`tinyiborm.pettingzoo.parallel_env`, which needs the `pettingzoo` extra."""

from tinyiborm.adapters.pettingzoo import NavigationEnv
from tinyiborm.lab.plots.film import pixels


def parallel_env(agents: int = 3, render_mode: str | None = None) -> NavigationEnv:
    """Navigation for this many agents, as a PettingZoo parallel environment."""
    return NavigationEnv(agents, render_mode, pixels)
