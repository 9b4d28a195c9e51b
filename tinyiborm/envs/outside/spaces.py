"""Translates between an environment's spaces and the arrays that one shared network needs.

An agent's row is its action mask (if any agent has one), its observation, flattened and padded
with zeros to the longest, and its number as a one-hot (if it has teammates).
"""

from collections.abc import Iterable
from copy import copy
from operator import getitem
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.kind import CONTINUOUS
from tinyiborm.envs.outside.dialects import ByAgent, Single
from tinyiborm.envs.outside.gate import shaped
from tinyiborm.envs.protocol import Observation

MASK = "action_mask"  # the usual key, in an observation or in an info
MAX_CHOICES = 1024  # each needs an output of the network
MAX_ACTION_BOUND = 1e6  # past this, a box's bounds only say that it has none


def _choices(space: Any) -> list[Any]:
    """Every action of a discrete space. Where an action has parts, that is every combination."""
    spaces = import_extra("gymnasium", "gym").spaces
    if isinstance(space, spaces.Discrete):
        return list(range(space.start, space.start + space.n))
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2), space.dtype)
    if not isinstance(space, spaces.MultiDiscrete) or space.nvec.prod(dtype=float) > MAX_CHOICES:
        raise UserError(
            "this method needs discrete actions, in a Discrete space or a MultiDiscrete one with "
            f"at most {MAX_CHOICES:,} combinations, and the task's are {space}"
        )
    combinations = np.array(list(np.ndindex(*space.nvec.flat)), space.dtype)
    return list(space.start + combinations.reshape(-1, *space.shape))


def _box_size(space: Any) -> int:
    if not isinstance(space, import_extra("gymnasium", "gym").spaces.Box):
        raise UserError(f"this method needs {CONTINUOUS} in a Box, and the task's are {space}")
    if np.abs(np.array([space.low, space.high], float)).max() > MAX_ACTION_BOUND:
        raise UserError(f"actions need bounds within ±{MAX_ACTION_BOUND:,.0f}, not {space}")
    return int(space.low.size)


def _mask(agent: Any, observations: ByAgent, infos: ByAgent) -> Any:
    """An agent's action mask, from its observation or else its info. None if it has none."""
    for holder in (observations.get(agent), infos.get(agent)):
        if isinstance(holder, dict) and MASK in holder:
            return holder[MASK]
    return None


def _into_box(space: Any, action: Array) -> Array:
    """From [-1, 1]. In a box of integers, each value gets an equal share of that."""
    share = (action[: space.low.size].astype(float).reshape(space.shape) + 1) / 2
    low, high = space.low.astype(float), space.high.astype(float)
    whole = space.dtype.kind != "f"
    value = np.floor(low + share * (high - low + 1)) if whole else low + share * (high - low)
    return np.array(value.clip(low, high), space.dtype)


class Spaces:
    def __init__(self, dialect: Single, needs: str, masks: bool, seen: Any, infos: Any) -> None:
        """`seen` and `infos` are from a first reset, and show whether the task gives masks."""
        spaces = import_extra("gymnasium", "gym").spaces
        self.flatten, self.box = spaces.flatten, spaces.Box
        self.dialect, self.continuous = dialect, needs == CONTINUOUS
        self.obeys_masks = masks and not self.continuous
        self.agents, moves = list(dialect.action_spaces), dialect.action_spaces.values()
        self.choices = [] if self.continuous else list(map(_choices, moves))
        self.counts = list(map(_box_size, moves) if self.continuous else map(len, self.choices))
        self.actions = max(self.counts)
        seen, infos = dialect.by_agent("observation", seen), dialect.infos(infos)
        gives_masks = any(_mask(agent, seen, infos) is not None for agent in self.agents)
        self.seen = dict(dialect.observation_spaces)
        for agent, space in self.seen.items():
            if not getattr(space, "is_np_flattenable", False):
                raise UserError(f"observations of {space} can't be made a vector of fixed size")
            if self.obeys_masks and isinstance(space, spaces.Dict) and MASK in space.spaces:
                gives_masks = True
                self.seen[agent] = spaces.Dict({k: v for k, v in space.items() if k != MASK})
        self.sizes = [spaces.flatdim(space) for space in self.seen.values()]
        unequal = not self.continuous and min(self.counts) < self.actions
        self.masked = unequal or (self.obeys_masks and gives_masks)
        self.masks_in_info = (
            self.masked
            and self.obeys_masks
            and any(_mask(agent, {}, infos) is not None for agent in self.agents)
        )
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
            mask = _mask(agent, observations, infos) if self.obeys_masks else None
            if mask is not None:
                if not self.masked:
                    raise UserError(f"the task's step() gives an {MASK}, so its reset() has to too")
                row[:count] = shaped(f"the task's {MASK} for {agent}", mask, (count,))
            if self.masked and not row[:count].any():
                row[:count] = 1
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

    def native(self, actions: Any, present: Iterable[Any]) -> Any:
        """Our (L, ...) actions, as the environment takes them."""
        chosen: Iterable[Any]
        if self.continuous:
            chosen = map(_into_box, self.dialect.action_spaces.values(), np.asarray(actions))
        else:
            chosen = map(copy, map(getitem, self.choices, actions))
        return self.dialect.native(dict(zip(self.agents, chosen, strict=True)), present)
