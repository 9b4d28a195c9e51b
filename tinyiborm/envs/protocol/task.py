"""A task runs E episodes side by side. Each has L learners, and each learner J teammates."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from tinyiborm.common import Array


class Observation(NamedTuple):
    own: Array  # (E, L, features) float32
    behaviour: Array  # (E, L, J, features) float32: what shows each teammate's last action


class Step(NamedTuple):
    rewards: Array  # (E, L)
    teammate_actions: Array  # (E, L, J), in the order of `behaviour`; -1 for one that didn't act
    terminated: Array  # (E,) nothing follows
    truncated: Array  # (E,) cut off by a time limit: a learner still bootstraps
    success: Array | None = None  # (E,), for a task that can be won
    acting: Array | None = None  # (E, L) who took part in this step, if learners come and go
    finished: Array | None = None  # (E, L) for whom nothing follows, though the episode may go on


class Task(Protocol):
    """A task may also set `masked = True`. Each `own` then begins with a 1 for each action that
    is allowed, and a 0 for each that isn't."""

    actions: int  # how many there are to choose from

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        """Start new episodes. Take all randomness from `rng`, so that runs resume exactly."""

    def observe(self) -> Observation: ...

    def step(self, actions: Array) -> Step:
        """Apply (E, L) actions."""

    def keep(self, running: Array) -> None:
        """Drop the episodes that have ended: those where the (E,) mask is false."""


Policy = Callable[[Any], Array]  # the task -> (E, L) actions


def peek(task: Task) -> Observation:
    """One observation, to size networks by."""
    task.reset(np.random.default_rng(0), 1)
    return task.observe()


def masked(task: Task, own: Array, values: Array) -> Array:
    """(..., actions) values, with those of forbidden actions too low ever to be chosen."""
    if not getattr(task, "masked", False):
        return values
    return values + 1e30 * (own[..., : task.actions] - 1)


def random_actions(task: Task, own: Array, rng: np.random.Generator) -> Array:
    """For each learner, any action that is allowed."""
    shape = *own.shape[:-1], task.actions
    if getattr(task, "continuous", False):
        return rng.uniform(-1, 1, shape).astype(np.float32)
    return masked(task, own, rng.random(shape)).argmax(-1)
