"""Three ways for an environment to speak of its agents, each turned into dictionaries by agent."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.common.imports import import_extra

ByAgent = dict[Any, Any]


class Single:
    """Gymnasium: one agent."""

    def __init__(self, env: Any) -> None:
        self.observation_spaces: ByAgent = {"the agent": env.observation_space}
        self.action_spaces: ByAgent = {"the agent": env.action_space}

    def by_agent(self, field: str, value: Any) -> ByAgent:
        return {"the agent": value}

    def rewards(self, value: Any) -> ByAgent:
        return self.by_agent("reward", value)

    def infos(self, info: Any) -> ByAgent:
        return dict.fromkeys(self.action_spaces, info or {})

    def native(self, actions: ByAgent, present: Iterable[Any]) -> Any:
        return actions["the agent"]

    def listed(self, env: Any) -> list[Any]:
        return list(self.action_spaces)


class Tuples(Single):
    """Gymnasium, with an entry for each agent in Tuple spaces, as lbforaging has."""

    def __init__(self, env: Any) -> None:
        self.agents = [f"agent {number}" for number in range(len(env.action_space))]
        self.observation_spaces = self.by_agent("observation space", env.observation_space.spaces)
        self.action_spaces = self.by_agent("action space", env.action_space.spaces)

    def by_agent(self, field: str, value: Any) -> ByAgent:
        if np.isscalar(value) or getattr(value, "shape", None) == ():  # one for the whole team
            return dict.fromkeys(self.agents, value)
        if not isinstance(value, list | tuple | np.ndarray) or len(value) != len(self.agents):
            raise UserError(
                f"the task's {field} is {value!r:.60}; expected one for each of "
                f"{len(self.agents)} agents"
            )
        return dict(zip(self.agents, value, strict=True))

    def rewards(self, value: Any) -> ByAgent:
        """One reward for the whole team is shared out, so that the agents' sum is that reward."""
        shared = isinstance(value, Real) or getattr(value, "shape", None) == ()
        return self.by_agent("reward", value / len(self.agents) if shared else value)

    def infos(self, info: Any) -> ByAgent:
        if "action_mask" not in (info or {}):
            return super().infos(info)
        masks = self.by_agent("action mask", info["action_mask"])
        return {agent: info | {"action_mask": mask} for agent, mask in masks.items()}

    def native(self, actions: ByAgent, present: Iterable[Any]) -> Any:
        return tuple(actions[agent] for agent in self.agents)


class Parallel(Single):
    """PettingZoo's parallel environments, whose agents may come and go."""

    def __init__(self, env: Any) -> None:
        self.observation_spaces = {a: env.observation_space(a) for a in env.possible_agents}
        self.action_spaces = {a: env.action_space(a) for a in env.possible_agents}

    def by_agent(self, field: str, value: Any) -> ByAgent:
        if not isinstance(value, dict):
            raise UserError(f"the task's {field} is {value!r:.60}; expected a dictionary by agent")
        return value

    def infos(self, info: Any) -> ByAgent:
        return info or {}

    def native(self, actions: ByAgent, present: Iterable[Any]) -> Any:
        return {agent: actions[agent] for agent in present}

    def listed(self, env: Any) -> list[Any]:
        return list(env.agents)


def dialect_of(env: Any) -> Single:
    if hasattr(env, "possible_agents"):
        return Parallel(env)
    each = import_extra("gymnasium", "gym").spaces.Tuple
    teamed = isinstance(env.observation_space, each) and isinstance(env.action_space, each)
    return Tuples(env) if teamed else Single(env)
