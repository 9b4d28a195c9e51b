"""Translates between an environment's spaces and the arrays that one shared network needs.

An agent's row is its action mask (if any agent has one), its observation, flattened and padded
with zeros to the longest, and its number as a one-hot (if it has teammates).
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.kind import CONTINUOUS
from tinyiborm.envs.outside.dialects import ByAgent, Single
from tinyiborm.envs.outside.gate import shaped
from tinyiborm.envs.protocol import Observation

MASK = "action_mask"  # the usual key, in an observation or in an info
MAX_ACTION_BOUND = 1e6  # past this, a box's bounds only say that it has none


def _action_count(space: Any, needs: str) -> int:
    spaces = import_extra("gymnasium", "gym").spaces
    if needs != CONTINUOUS and isinstance(space, spaces.Discrete):
        return int(space.n)
    if needs == CONTINUOUS and isinstance(space, spaces.Box):
        if np.abs(np.array([space.low, space.high], float)).max() <= MAX_ACTION_BOUND:
            return int(space.low.size)
        raise UserError(f"actions need bounds within ±{MAX_ACTION_BOUND:,.0f}, not {space}")
    wanted = "a bounded Box" if needs == CONTINUOUS else "a Discrete space"
    raise UserError(f"this method needs {needs} in {wanted}, and the task's are {space}")


def _into_box(space: Any, action: Array) -> Array:
    """From [-1, 1]. In a box of integers, each value gets an equal share of that."""
    share = (action[: space.low.size].astype(float).reshape(space.shape) + 1) / 2
    low, high = space.low.astype(float), space.high.astype(float)
    whole = space.dtype.kind != "f"
    value = np.floor(low + share * (high - low + 1)) if whole else low + share * (high - low)
    return np.array(value.clip(low, high), space.dtype)


class Spaces:
    def __init__(self, dialect: Single, needs: str, masks: bool, first_infos: Any) -> None:
        spaces = import_extra("gymnasium", "gym").spaces
        self.flatten, self.box = spaces.flatten, spaces.Box
        self.dialect, self.continuous = dialect, needs == CONTINUOUS
        self.masks = masks = masks and not self.continuous
        self.agents = list(dialect.action_spaces)
        self.counts = [_action_count(space, needs) for space in dialect.action_spaces.values()]
        self.actions = max(self.counts)
        self.seen, self.masks_in_observation = dict(dialect.observation_spaces), set()
        for agent, space in self.seen.items():
            if not getattr(space, "is_np_flattenable", False):
                raise UserError(f"observations of {space} can't be made a vector of fixed size")
            if masks and isinstance(space, spaces.Dict) and MASK in space.spaces:
                self.masks_in_observation.add(agent)
                self.seen[agent] = spaces.Dict({k: v for k, v in space.items() if k != MASK})
        self.sizes = [spaces.flatdim(space) for space in self.seen.values()]
        infos = dialect.infos(first_infos).values()
        self.masks_in_info = masks and any(MASK in info for info in infos if type(info) is dict)
        given = self.masks_in_info or bool(self.masks_in_observation)
        self.masked = not self.continuous and (given or min(self.counts) < self.actions)
        count = len(self.agents)
        self.teammates = np.nonzero(~np.eye(count, dtype=bool))[1].reshape(count, count - 1)
        self.one_hots = np.eye(count, dtype=np.float32)

    def flat(self, agent: Any, observation: Any) -> Array:
        field, space = f"the task's observation for {agent}", self.seen[agent]
        if isinstance(space, self.box):
            return shaped(field, observation, space.shape).ravel()
        try:
            return shaped(field, self.flatten(space, observation), ("features",))
        except UserError:
            raise
        except (ValueError, TypeError, LookupError) as error:
            raise UserError(f"{field} is {observation!r:.60}; expected one of {space}") from error

    def rows(self, observations: ByAgent, infos: ByAgent) -> Array:
        """(L, mask and observation). An absent agent's row is blank, and allows one action."""
        start = self.actions if self.masked else 0
        rows = np.zeros((len(self.agents), start + max(self.sizes)), np.float32)
        for agent, row, size, count in zip(self.agents, rows, self.sizes, self.counts, strict=True):
            if agent not in observations:
                row[: min(start, 1)] = 1
                continue
            seen = self.flat(agent, observations[agent])
            if len(seen) != size:
                raise UserError(f"{agent} observes {len(seen)} numbers; expected {size}")
            row[start : start + size] = seen
            if not start and self.masks and MASK in infos.get(agent, ()):
                raise UserError(f"the task's step() gives an {MASK}, so its reset() has to as well")
            if start:
                holder = observations if agent in self.masks_in_observation else infos
                mask = holder.get(agent, {}).get(MASK, np.ones(count))
                mask = shaped(f"the task's {MASK} for {agent}", mask, (count,))
                row[:count] = mask if mask.any() else 1
        return rows

    def observation(self, now: Array, before: Array) -> Observation:
        """From (E, L, ·) rows. Nothing says which features concern which teammate. So each one's
        behaviour is all that the agent sees, how that has just changed, and that one's number."""
        count = len(self.agents)
        if count == 1:
            return Observation(now, np.zeros((len(now), 1, 0, 0), np.float32))
        start = self.actions if self.masked else 0
        seen = np.concatenate([now[..., start:], (now - before)[..., start:]], -1)
        numbers = self.one_hots[None].repeat(len(now), 0)  # (E, L, L)
        behaviour = [seen[:, :, None].repeat(count - 1, 2), numbers[:, self.teammates]]
        return Observation(np.concatenate([now, numbers], -1), np.concatenate(behaviour, -1))

    def native(self, actions: Array, present: Iterable[Any]) -> Any:
        """Our (L, ...) actions, as the environment takes them."""
        spaces = self.dialect.action_spaces.items()
        chosen = {
            agent: _into_box(space, action) if self.continuous else int(action + space.start)
            for (agent, space), action in zip(spaces, actions, strict=True)
        }
        return self.dialect.native(chosen, present)
