"""The three ways in which an environment can lay out its agents' data.

Each class converts one of these APIs to and from dictionaries that are keyed by agent.
"""

from numbers import Real
from typing import Any

import numpy as np

from tinyiborm.adapters.copies import layers
from tinyiborm.common import UserError

ByAgent = dict[Any, Any]
MASK = "action_mask"  # the usual key, in an observation or in an info
# This PettingZoo wrapper takes an action from every agent, but plays only the action of the agent
# whose turn it is.
TURN_BASED = "turn_based_aec_to_parallel_wrapper"


def _info(info: Any) -> dict[Any, Any]:
    """Check that an info is a dictionary. None and an empty list count as an empty dictionary."""
    if isinstance(info, dict):
        return info
    if info is None or (isinstance(info, list | tuple) and not info):
        return {}
    raise UserError(f"the task's info is {info!r:.60}; expected a dictionary, which may be empty")


class ParallelApi:
    """PettingZoo's parallel API, which already uses dictionaries. Agents may join and leave."""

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

    def current_agents(self, env: Any) -> list[Any]:
        return list(env.agents)

    def movers(self, env: Any, present: list[Any]) -> list[Any]:
        """The agents whose actions the next step will play."""
        if not self.takes_turns:
            return present
        game = next(layer.aec_env for layer in layers(env) if type(layer).__name__ == TURN_BASED)
        return [agent for agent in present if agent == game.agent_selection]


class SingleAgentApi(ParallelApi):
    """Gymnasium's API, with one agent."""

    def __init__(self, env: Any) -> None:
        self.agents = ["the agent"]
        self.observation_spaces, self.action_spaces = [env.observation_space], [env.action_space]

    def by_agent(self, field: str, value: Any) -> ByAgent:
        return {"the agent": value}

    def infos(self, info: Any) -> ByAgent:
        return dict.fromkeys(self.agents, _info(info))

    def to_env(self, actions: list[Any], present: list[Any]) -> Any:
        return actions[0]

    def current_agents(self, env: Any) -> list[Any]:
        return self.agents


class TupleApi(SingleAgentApi):
    """Gymnasium's API with Tuple spaces that have one entry for each agent, as in lbforaging."""

    def __init__(self, env: Any) -> None:
        self.agents = [f"agent {number}" for number in range(len(env.action_space))]
        self.observation_spaces = list(env.observation_space)
        self.action_spaces = list(env.action_space)

    def by_agent(self, field: str, value: Any) -> ByAgent:
        """Split a value by agent. A scalar applies to every agent.

        A scalar reward is divided equally, so that the agents' rewards add up to the original.
        """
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
