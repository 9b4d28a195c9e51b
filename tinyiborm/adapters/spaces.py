"""Converts between an environment's spaces and the arrays that one shared network needs.

An agent's input has up to three parts. First comes its action mask, if any agent has a mask. Then
comes its flattened observation, padded with zeros to the length of the longest observation. Last
comes its number as a one-hot vector, if it has teammates.
"""

from typing import Any

import numpy as np

from tinyiborm.adapters.actions import ContinuousActions, DiscreteActions, has_box
from tinyiborm.adapters.apis import MASK, ByAgent, ParallelApi
from tinyiborm.adapters.observations import flattener, is_free_text
from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.kind import ANY_ACTIONS, CONTINUOUS
from tinyiborm.envs.protocol import Observation


class Spaces:
    def __init__(self, api: ParallelApi, needs: str, masks: bool, seen: Any, infos: Any) -> None:
        """`seen` and `infos` are from a first reset, and show whether the task gives masks."""
        gym = import_extra("gymnasium", "gym").spaces
        self.api, self.agents = api, api.agents
        is_boxed = any(map(has_box, api.action_spaces))
        self.continuous = needs == CONTINUOUS or (needs == ANY_ACTIONS and is_boxed)
        form = ContinuousActions if self.continuous else DiscreteActions
        self.converters: list[Any] = [form(space) for space in api.action_spaces]
        counts = [converter.size for converter in self.converters]
        self.actions, self.obeys_masks = max(counts), masks and not self.continuous
        seen, infos = api.by_agent("observation", seen), api.infos(infos)
        self.masks_in_info = any(self.mask(agent, infos) is not None for agent in self.agents)
        self.gives_masks = any(self.mask(agent, seen, infos) is not None for agent in self.agents)
        self.masked = self.gives_masks or (not self.continuous and min(counts) < self.actions)
        self.masks_by_method = False  # whether the masks come from the `action_masks()` method
        self.left_out: set[str] = set()  # the keys of observations that hold free text
        self.seen = dict(zip(self.agents, api.observation_spaces, strict=True))
        for agent, space in self.seen.items():
            if isinstance(space, gym.Dict):
                self.masked |= self.obeys_masks and MASK in space.spaces
                texts = {key for key, part in space.items() if is_free_text(part)}
                unread = texts | ({MASK} if self.obeys_masks else set())
                if (read := space.spaces.keys() - unread) and read != space.spaces.keys():
                    self.seen[agent] = gym.Dict({k: v for k, v in space.items() if k in read})
                    self.left_out |= texts
        self.flatteners = [flattener(agent, space) for agent, space in self.seen.items()]
        self.sizes = list(map(gym.flatdim, self.seen.values()))
        self.one_hots = np.eye(count := len(self.agents), dtype=np.float32)
        self.teammates = np.nonzero(1 - self.one_hots)[1].reshape(count, count - 1)

    def mask(self, agent: Any, *places: ByAgent) -> Any:
        """An agent's action mask, from the first of these places that has one."""
        for place in places:
            if isinstance(entry := place.get(agent), dict) and MASK in entry and self.obeys_masks:
                return entry[MASK]
        return None

    def rows(self, observations: ByAgent, infos: ByAgent) -> Array:
        """A row for each agent, with its mask and observation. An absent agent sees zeros."""
        start = self.actions if self.masked else 0
        rows = np.zeros((len(self.agents), start + max(self.sizes)))
        for number, agent in enumerate(self.agents):
            row, size, converter = rows[number], self.sizes[number], self.converters[number]
            if agent in observations:
                row[start : start + size] = self.flatteners[number](observations[agent])
            if (mask := self.mask(agent, observations, infos)) is not None:
                if not self.masked:
                    raise UserError(f"the task's step() gives an {MASK}, so its reset() has to too")
                field = f"the task's {MASK} for {agent}"
                row[: converter.size] = converter.allowed(field, mask, self.masks_by_method)
            # An agent with no mask, or with an empty mask, may choose any of its actions.
            if self.masked and not row[: converter.size].any():
                row[: converter.size] = 1
        return rows

    def observation(self, now: Array, before: Array) -> Observation:
        """Build an `Observation` from (E, L, features) rows, now and at each agent's last move.

        An environment doesn't say which features describe which teammate. So the behaviour of each
        teammate consists of the agent's whole observation, the change in that observation since the
        agent's last move, and the teammate's number as a one-hot vector.
        """
        count = len(self.agents)
        if count == 1:
            return Observation(now, np.zeros((len(now), 1, 0, 0), np.float32))
        start = self.actions if self.masked else 0
        change = np.where(np.isnan(before), 0, now - before)  # NaN: the agent hasn't moved yet.
        seen = np.concatenate([now[..., start:], change[..., start:]], -1)
        numbers = self.one_hots[None].repeat(len(now), 0)  # (E, L, L)
        behaviour = [seen[:, :, None].repeat(count - 1, 2), numbers[:, self.teammates]]
        return Observation(np.concatenate([now, numbers], -1), np.concatenate(behaviour, -1))

    def to_env(self, actions: Array) -> list[Any]:
        """Convert (E, L, ...) actions to a tuple of the agents' own actions for each episode."""
        by_agent = [
            converter.to_env(actions[:, number]) for number, converter in enumerate(self.converters)
        ]
        return list(zip(*by_agent, strict=True))
