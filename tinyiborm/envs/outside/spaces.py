"""Translates between an environment's spaces and the arrays that one shared network needs.

An agent's row is its action mask (if any agent has one), its observation, flattened and padded
with zeros to the longest, and its number as a one-hot (if it has teammates).
"""

import math
from copy import copy
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.kind import ANY_ACTIONS, CONTINUOUS
from tinyiborm.envs.outside.dialects import ByAgent, Parallel, Single, Tuples
from tinyiborm.envs.outside.gate import flags, shaped
from tinyiborm.envs.protocol import Observation

MASK = "action_mask"  # the usual key, in an observation or in an info
MAX_CHOICES = 1024  # Each needs an output of the network.
MAX_ACTION_BOUND = 1e6  # Larger bounds usually stand for "unbounded".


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


def _parts(mask: Any) -> list[Any]:
    """The flat masks within a mask. Gymnasium nests them as deep as the space is shaped."""
    rows = mask if isinstance(mask, tuple | list) or np.ndim(mask) else ()
    if not any(isinstance(row, tuple | list) or np.ndim(row) for row in rows):
        return [mask]
    return [part for row in rows for part in _parts(row)]


def _allowed(field: str, mask: Any, counts: list[int]) -> Array:
    """A flag for each combination of an action's parts, which have these counts of choices."""
    if len(counts) == 1 and not isinstance(mask, tuple):
        return shaped(field, mask, (counts[0],))
    parts, combinations = _parts(mask), math.prod(counts)
    if len(parts) == 1 and len(counts) > 1:
        if np.size(mask) == sum(counts) == combinations:
            raise UserError(
                f"{field} has {combinations} flags, which could be for each part's choices or for "
                "their combinations: give a tuple with a mask for each part, as Gymnasium does"
            )
        if np.size(mask) == combinations:
            return shaped(field, mask, (combinations,))
        parts = np.split(shaped(field, mask, (sum(counts),)), np.cumsum(counts)[:-1])
    if len(parts) != len(counts):
        raise UserError(f"{field} has {len(parts)} parts, and the action has {len(counts)}")
    allowed = np.ones(1, bool)
    for part, count in zip(parts, counts, strict=True):
        choices = flags(field, part, (count,))
        choices[0] |= not choices.any()  # As in Gymnasium, a part with no choice takes its first.
        allowed = np.outer(allowed, choices).ravel()
    return allowed


def _counts(space: Any) -> list[int]:
    """The number of choices for each part of a discrete action."""
    if isinstance(space, import_extra("gymnasium", "gym").spaces.MultiBinary):
        return [2] * math.prod(space.shape)
    return np.ravel(space.nvec if space.shape else space.n).tolist()


def _box_size(space: Any) -> int:
    if not isinstance(space, import_extra("gymnasium", "gym").spaces.Box):
        raise UserError(f"this method needs {CONTINUOUS} in a Box, and the task's are {space}")
    if np.abs(np.array([space.low, space.high], float)).max() > MAX_ACTION_BOUND:
        raise UserError(f"actions need bounds within ±{MAX_ACTION_BOUND:,.0f}, not {space}")
    return int(space.low.size)


def _into_box(space: Any, actions: Array) -> list[Array]:
    """(E, ·) actions from [-1, 1]. In a box of integers, each value gets an equal share of that."""
    share = (actions[:, : space.low.size].astype(float).reshape(-1, *space.shape) + 1) / 2
    low, high = space.low.astype(float), space.high.astype(float)
    whole = space.dtype.kind != "f"
    values = np.floor(low + share * (high - low + 1)) if whole else low + share * (high - low)
    values = np.minimum(np.maximum(values, low), high).astype(space.dtype)
    return [values[episode, ...] for episode in range(len(values))]


class Spaces:
    def __init__(self, env: Any, needs: str, masks: bool, seen: Any, infos: Any) -> None:
        """`seen` and `infos` are from a first reset, and show whether the task gives masks."""
        self.gym = gym = import_extra("gymnasium", "gym").spaces
        if hasattr(env, "possible_agents"):
            dialect = Parallel(env)
        else:
            teamed = all(
                isinstance(s, gym.Tuple) for s in (env.observation_space, env.action_space)
            )
            dialect = Tuples(env) if teamed else Single(env)
        self.dialect, self.agents, moves = dialect, dialect.agents, dialect.action_spaces
        has_box = any(isinstance(space, gym.Box) for space in moves)
        self.continuous = needs == CONTINUOUS or (needs == ANY_ACTIONS and has_box)
        self.choices = [] if self.continuous else list(map(_choices, moves))
        self.counts = list(map(_box_size, moves) if self.continuous else map(len, self.choices))
        self.part_counts = [] if self.continuous else list(map(_counts, moves))
        self.actions, self.obeys_masks = max(self.counts), masks and not self.continuous
        seen, infos = dialect.by_agent("observation", seen), dialect.infos(infos)
        self.masks_in_info = any(self.mask(agent, infos) is not None for agent in self.agents)
        self.masked = any(self.mask(agent, seen, infos) is not None for agent in self.agents)
        self.masked |= not self.continuous and min(self.counts) < self.actions
        self.seen = dict(zip(self.agents, dialect.observation_spaces, strict=True))
        for agent, space in self.seen.items():
            if not getattr(space, "is_np_flattenable", False):
                raise UserError(f"observations of {space} can't be made a vector of fixed size")
            if self.obeys_masks and isinstance(space, gym.Dict) and MASK in space.spaces:
                self.masked = True
                self.seen[agent] = gym.Dict({k: v for k, v in space.items() if k != MASK})
        self.sizes = list(map(gym.flatdim, self.seen.values()))
        self.one_hots = np.eye(count := len(self.agents), dtype=np.float32)
        self.teammates = np.nonzero(1 - self.one_hots)[1].reshape(count, count - 1)

    def mask(self, agent: Any, *places: ByAgent) -> Any:
        """An agent's action mask, from the first of these places that has one."""
        for place in places:
            if isinstance(entry := place.get(agent), dict) and MASK in entry and self.obeys_masks:
                return entry[MASK]
        return None

    def flat(self, agent: Any, observation: Any, size: int) -> Array:
        field, space = f"the task's observation for {agent}", self.seen[agent]
        if isinstance(space, self.gym.Box):
            return shaped(field, observation, space.shape).ravel()
        try:
            flat = self.gym.flatten(space, observation)
        except (ValueError, TypeError, LookupError) as error:
            raise UserError(f"{field} is {observation!r:.60}; expected one of {space}") from error
        return shaped(field, flat, (size,))

    def rows(self, observations: ByAgent, infos: ByAgent) -> Array:
        """(L, mask and observation). An absent agent's row is blank."""
        start = self.actions if self.masked else 0
        rows = np.zeros((len(self.agents), start + max(self.sizes)))
        for number, agent in enumerate(self.agents):
            row, size, count = rows[number], self.sizes[number], self.counts[number]
            if agent in observations:
                row[start : start + size] = self.flat(agent, observations[agent], size)
            if (mask := self.mask(agent, observations, infos)) is not None:
                if not self.masked:
                    raise UserError(f"the task's step() gives an {MASK}, so its reset() has to too")
                field = f"the task's {MASK} for {agent}"
                row[:count] = _allowed(field, mask, self.part_counts[number])
            if self.masked and not row[:count].any():  # It has no mask, or it isn't to act.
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

    def native(self, actions: Array) -> list[Any]:
        """Our (E, L, ...) actions -> for each episode, each agent's action in its own space."""
        if self.continuous:
            by_agent = list(map(_into_box, self.dialect.action_spaces, actions.swapaxes(0, 1)))
        else:
            by_agent = [
                [copy(choices[action]) for action in column]
                for choices, column in zip(self.choices, actions.T.tolist(), strict=True)
            ]
        return list(zip(*by_agent, strict=True))
