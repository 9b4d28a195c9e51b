"""Wrappers change a task for any method. Each is a task itself, around an `inner` one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.protocol import FullTask, Observation, Step


class Wrapper:
    """Passes everything on to `inner`. A subclass overrides what it changes."""

    may_change_actions = True  # on their way to `inner`. Saying no makes it a quicker partner.

    def __init__(self, inner: Any) -> None:
        self.inner, self.actions = inner, inner.actions
        self.masked = self.__getattr__("masked")  # Every step asks, so it is fetched once.

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "inner":  # A copy asks for these before it is filled.
            raise AttributeError(name)
        try:
            return getattr(self.inner, name)
        except AttributeError:  # A plain task leaves out what it has no use for.
            return getattr(FullTask(), name)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)

    def observe(self) -> Observation:
        return self.inner.observe()

    def step(self, actions: Array) -> Step:
        return self.inner.step(actions)

    def keep(self, running: Array) -> None:
        self.inner.keep(running)


class History(Wrapper):
    """Shows a learner its last `length` observations, each with its own action before it.

    The newest comes first, so an action mask stays in front. Zeros stand for the time before the
    episode began. The engine has no recurrent network, so this stands in for one.
    """

    may_change_actions = False

    def __init__(self, inner: Any, length: int) -> None:
        super().__init__(inner)
        self.length, self.one_hots = length, np.eye(self.actions, dtype=np.float32)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        own, behaviour = self.inner.observe()
        features = own.shape[2]
        frames = np.zeros((*own.shape[:2], self.length * (features + self.actions)), np.float32)
        frames[..., :features] = own
        self.seen = Observation(frames, behaviour)

    def observe(self) -> Observation:
        return self.seen

    def step(self, actions: Array) -> Step:
        step = self.inner.step(actions)
        own, behaviour = _after(self.inner, actions)
        older = self.seen.own[..., : -(own.shape[2] + self.actions)]
        self.seen = Observation(np.concatenate([own, self.one_hots[actions], older], -1), behaviour)
        return step

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        self.seen = self.seen.of(running)


class Recalling(Wrapper):
    """Adds to `own` the mean of what has been `read` from each teammate's behaviour so far.

    The start of an episode shows no action yet, so it doesn't count.
    """

    may_change_actions = False

    def __init__(self, inner: Any, read: Callable[[Array], Array]) -> None:
        super().__init__(inner)
        self.read = read

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        self.seen, self.time = self.inner.observe(), 0
        self.mean = np.zeros_like(self.read(self.seen.behaviour))

    def observe(self) -> Observation:
        own, behaviour = self.seen
        recalled = self.mean.reshape(*own.shape[:2], -1)
        return Observation(np.concatenate([own, recalled], -1), behaviour)

    def step(self, actions: Array) -> Step:
        step = self.inner.step(actions)
        self.seen, self.time = _after(self.inner, actions), self.time + 1
        self.mean = self.mean + (self.read(self.seen.behaviour) - self.mean) / self.time
        return step

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        self.seen, self.mean = self.seen.of(running), self.mean[running]


def _after(task: Any, actions: Array) -> Observation:
    """What follows these actions, for a wrapper that remembers each episode."""
    seen = task.observe()
    if len(seen.own) != len(actions):
        raise UserError("a memory has to know which episodes ended: call act.keep(running)")
    return seen
