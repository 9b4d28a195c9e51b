"""Converts between an environment's action spaces and the actions that our methods choose.

A method's discrete action is one integer. Its continuous action is a vector of numbers from -1 to
1.
"""

import math
from copy import deepcopy
from itertools import product
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.checks import flags, shaped, whole_numbers
from tinyiborm.envs.kind import CONTINUOUS

MAX_CHOICES = 1024  # Each choice needs its own output in the network.
MAX_ACTION_BOUND = 1e6  # Larger bounds usually stand for "unbounded".


def _is(space: Any, name: str) -> bool:
    return isinstance(space, getattr(import_extra("gymnasium", "gym").spaces, name))


def _leaves(space: Any) -> list[Any]:
    """List the spaces inside a Tuple at any depth. Any other space is its own only leaf."""
    return [leaf for part in space for leaf in _leaves(part)] if _is(space, "Tuple") else [space]


def has_box(space: Any) -> bool:
    return any(_is(leaf, "Box") for leaf in _leaves(space))


def _counts(space: Any) -> list[int]:
    """The number of choices for each part of an action. A part that isn't discrete has 0."""
    if _is(space, "Tuple"):
        return [count for part in space for count in _counts(part)]
    if _is(space, "MultiBinary"):
        return [2] * math.prod(space.shape)
    if _is(space, "MultiDiscrete"):
        return space.nvec.ravel().tolist()
    return [int(space.n) if _is(space, "Discrete") else 0]


def _every_action(space: Any) -> list[Any]:
    if _is(space, "Discrete"):
        return list(range(space.start, space.start + space.n))
    if _is(space, "Tuple"):
        return list(product(*map(_every_action, space)))
    combinations = np.array(list(np.ndindex(*_counts(space))), space.dtype)
    return list(getattr(space, "start", 0) + combinations.reshape(-1, *space.shape))


def _parts(mask: Any) -> list[Any]:
    """List the flat masks inside a mask. Gymnasium nests masks in the same way as their space."""
    rows = mask if isinstance(mask, tuple | list) or np.ndim(mask) else ()
    if not any(isinstance(row, tuple | list) or np.ndim(row) for row in rows):
        return [mask]
    return [part for row in rows for part in _parts(row)]


def _by_part(field: str, space: Any, mask: Any) -> list[Any]:
    """Like `_parts`, but this also reads Gymnasium's mask for a MultiBinary space.

    Such a mask has a number for each bit: 0 or 1 if the bit must have that value, and 2 if the bit
    is free.
    """
    if _is(space, "Tuple") and isinstance(mask, tuple) and len(mask) == len(space):
        pairs = zip(space, mask, strict=True)
        return [part for pair in pairs for part in _by_part(field, *pair)]
    parts = _parts(mask)
    if not _is(space, "MultiBinary") or sum(map(np.size, parts)) != math.prod(space.shape):
        return parts
    # Gymnasium reads True as "must be 1", but the user probably means "allowed".
    if np.asarray(mask).dtype == bool:
        raise UserError(f"{field} has a flag for each bit; expected 0 (off), 1 (on) or 2 (free)")
    bits = whole_numbers(field, mask, space.shape, 0, 2).ravel()
    return list(np.stack([bits != 1, bits != 0], 1))


class DiscreteActions:
    """A discrete action space. If an action has several parts, each combination is one choice."""

    def __init__(self, space: Any) -> None:
        self.space, self.counts, self.is_plain = space, _counts(space), _is(space, "Discrete")
        self.size = math.prod(self.counts)
        if not (self.is_plain or 0 < self.size <= MAX_CHOICES):
            raise UserError(
                "this method needs discrete actions, in a Discrete space or in parts with "
                f"at most {MAX_CHOICES:,} combinations, and the task's are {space}"
            )
        self.actions = _every_action(space)

    def to_env(self, numbers: Array) -> list[Any]:
        """Look up the environment's actions. They are copies, since it may modify them."""
        chosen = [self.actions[number] for number in numbers.tolist()]
        return chosen if self.is_plain else list(map(deepcopy, chosen))

    def allowed(self, field: str, mask: Any, is_by_part: bool) -> Array:
        """Convert an action mask to one flag for each choice.

        A flat mask has either a flag for each combination, or the flags of each part in turn.
        `is_by_part` says that the second meaning is known to apply.
        """
        if self.is_plain and not isinstance(mask, tuple):
            return shaped(field, mask, (self.size,))
        parts, counts = _by_part(field, self.space, mask), self.counts
        if len(parts) == 1 and len(counts) > 1:
            if np.size(mask) == sum(counts) == self.size and not is_by_part:
                raise UserError(
                    f"{field} has {self.size} flags, which could be for each part's choices or for "
                    "their combinations: give a tuple with a mask for each part, as Gymnasium does"
                )
            if np.size(mask) == self.size != sum(counts):
                return shaped(field, mask, (self.size,))
            parts = np.split(shaped(field, mask, (sum(counts),)), np.cumsum(counts)[:-1])
        if len(parts) != len(counts):
            raise UserError(f"{field} has {len(parts)} parts, and the action has {len(counts)}")
        allowed = np.ones(1, bool)
        for part, count in zip(parts, counts, strict=True):
            choices = flags(field, part, (count,))
            # As in Gymnasium, a part that allows no choice takes its first choice.
            choices[0] |= not choices.any()
            allowed = np.outer(allowed, choices).ravel()
        return allowed


class ContinuousActions:
    """A continuous action space: a Box, or a Tuple of Boxes."""

    def __init__(self, space: Any) -> None:
        if not all(_is(leaf, "Box") for leaf in _leaves(space)):
            raise UserError(f"this method needs {CONTINUOUS} in a Box, and the task's are {space}")
        for box in _leaves(space):
            if np.abs(np.array([box.low, box.high], float)).max() > MAX_ACTION_BOUND:
                raise UserError(f"actions need bounds within ±{MAX_ACTION_BOUND:,.0f}, not {box}")
        self.space, self.size = space, sum(int(box.low.size) for box in _leaves(space))
        self.parts = list(map(ContinuousActions, space)) if _is(space, "Tuple") else []

    def to_env(self, actions: Array) -> list[Any]:
        """Rescale (E, size) actions from [-1, 1] to the bounds of the space.

        For a Box of integers, each integer gets an equal share of the interval.
        """
        if self.parts:
            columns = np.split(actions, np.cumsum([part.size for part in self.parts]), 1)
            return list(zip(*map(ContinuousActions.to_env, self.parts, columns), strict=True))
        space = self.space
        share = (actions[:, : self.size].astype(float).reshape(-1, *space.shape) + 1) / 2
        low, high = space.low.astype(float), space.high.astype(float)
        is_integer = space.dtype.kind != "f"
        values = (
            np.floor(low + share * (high - low + 1)) if is_integer else low + share * (high - low)
        )
        values = np.minimum(np.maximum(values, low), high).astype(space.dtype)
        return [values[episode, ...] for episode in range(len(values))]
