"""Wrappers change a task for any method. Each is a task itself, around an `inner` one."""

from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.envs.protocol import Observation, Step


class Wrapper:
    """Passes everything on to `inner`. A subclass overrides what it changes."""

    def __init__(self, inner: Any) -> None:
        self.inner, self.actions = inner, inner.actions
        self.masked = getattr(inner, "masked", False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "inner":  # A copy asks for these before it is filled.
            raise AttributeError(name)
        return getattr(self.inner, name)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)

    def observe(self) -> Observation:
        return self.inner.observe()

    def step(self, actions: Array) -> Step:
        return self.inner.step(actions)

    def keep(self, running: Array) -> None:
        self.inner.keep(running)

    def state(self) -> Arrays:
        """What a checkpoint keeps of the task."""
        return self.inner.state() if hasattr(self.inner, "restore") else {}

    def restore(self, arrays: Arrays) -> None:
        if hasattr(self.inner, "restore"):
            self.inner.restore(arrays)


class History(Wrapper):
    """Shows a learner its last `length` observations, each with its own action before it.

    The newest comes first, so an action mask stays in front. Zeros stand for the time before the
    episode began. This is the engine's only memory: it has no recurrent network.
    """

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
        own, behaviour = self.inner.observe()
        if len(own) != len(actions):
            raise UserError("a history has to know which episodes ended: call act.keep(running)")
        older = self.seen.own[..., : -(own.shape[2] + self.actions)]
        self.seen = Observation(np.concatenate([own, self.one_hots[actions], older], -1), behaviour)
        return step

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        self.seen = self.seen.of(running)
