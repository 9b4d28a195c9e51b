"""Three ways for an environment to speak of its agents, each turned into dictionaries by agent."""

from numbers import Real
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.envs.outside.copies import layers

ByAgent = dict[Any, Any]
MASK = "action_mask"  # the usual key, in an observation or in an info
TURN_BASED = "turn_based_aec_to_parallel_wrapper"  # It asks all for an action, and plays one.


def _info(info: Any) -> dict[Any, Any]:
    """None, or an empty list, will do for an empty dictionary."""
    if isinstance(info, dict):
        return info
    if info is None or (isinstance(info, list | tuple) and not info):
        return {}
    raise UserError(f"the task's info is {info!r:.60}; expected a dictionary, which may be empty")


class ParallelApi:
    """PettingZoo, whose agents may join and leave. It speaks in such dictionaries itself."""

    takes_turns = False
    remembers_waits = False  # as in `FullTask`

    def __init__(self, env: Any) -> None:
        self.agents = list(env.possible_agents)
        self.observation_spaces = list(map(env.observation_space, self.agents))
        self.action_spaces = list(map(env.action_space, self.agents))
        self.takes_turns = any(type(layer).__name__ == TURN_BASED for layer in layers(env))

    def by_agent(self, field: str, value: Any) -> ByAgent:
        if not isinstance(value, dict):
            raise UserError(f"the task's {field} is {value!r:.60}; expected a dictionary by agent")
        return value

    def infos(self, info: Any) -> ByAgent:
        return {agent: _info(each) for agent, each in _info(info).items() if agent in self.agents}

    def to_env(self, actions: list[Any], present: list[Any]) -> Any:
        return {agent: actions[self.agents.index(agent)] for agent in present}

    def listed(self, env: Any) -> list[Any]:
        return list(env.agents)

    def movers(self, env: Any, present: list[Any]) -> list[Any]:
        """Those whose actions the next step will play."""
        if not self.takes_turns:
            return present
        game = next(layer.aec_env for layer in layers(env) if type(layer).__name__ == TURN_BASED)
        return [agent for agent in present if agent == game.agent_selection]


class SingleAgentApi(ParallelApi):
    """Gymnasium, with one agent."""

    def __init__(self, env: Any) -> None:
        self.agents = ["the agent"]
        self.observation_spaces, self.action_spaces = [env.observation_space], [env.action_space]

    def by_agent(self, field: str, value: Any) -> ByAgent:
        return {"the agent": value}

    def infos(self, info: Any) -> ByAgent:
        return dict.fromkeys(self.agents, _info(info))

    def to_env(self, actions: list[Any], present: list[Any]) -> Any:
        return actions[0]

    def listed(self, env: Any) -> list[Any]:
        return self.agents


class TupleApi(SingleAgentApi):
    """Gymnasium, with an entry for each agent in Tuple spaces, as lbforaging has."""

    def __init__(self, env: Any) -> None:
        self.agents = [f"agent {number}" for number in range(len(env.action_space))]
        self.observation_spaces = list(env.observation_space)
        self.action_spaces = list(env.action_space)

    def by_agent(self, field: str, value: Any) -> ByAgent:
        """One value holds for the whole team. One reward is shared out, so that it counts once."""
        count = len(self.agents)
        if isinstance(value, Real) or getattr(value, "shape", None) == ():
            return dict.fromkeys(self.agents, value / count if field == "reward" else value)
        if not isinstance(value, list | tuple | np.ndarray) or len(value) != count:
            raise UserError(f"the task's {field} is {value!r:.60}; expected one for each agent")
        return dict(zip(self.agents, value, strict=True))

    def infos(self, info: Any) -> ByAgent:
        if MASK not in _info(info):
            return super().infos(info)
        masks = self.by_agent("action mask", info[MASK])
        return {agent: info | {MASK: mask} for agent, mask in masks.items()}

    def to_env(self, actions: list[Any], present: list[Any]) -> Any:
        return tuple(actions)
