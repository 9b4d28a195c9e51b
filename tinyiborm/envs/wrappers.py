"""Wrappers change a task, whichever method trains on it. A wrapper is itself a task."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.envs.protocol import FullTask, Observation, Step


class Wrapper:
    """Forwards every call to the wrapped task, `inner`. A subclass overrides what it changes."""

    # A subclass that passes actions to `inner` unchanged may set this to False. A trained run with
    # such a wrapper then plays faster as a partner.
    may_change_actions = True

    def __init__(self, inner: Any) -> None:
        self.inner, self.actions = inner, inner.actions
        # These two are read at every step, so they are looked up only once.
        self.masked = self.__getattr__("masked")
        self.continuous = self.__getattr__("continuous")

    def __getattr__(self, name: str) -> Any:
        # `copy` and `pickle` ask for these names before the new object has its attributes.
        if name.startswith("_") or name == "inner":
            raise AttributeError(name)
        try:
            return getattr(self.inner, name)
        except AttributeError:  # A user's task may omit the optional attributes.
            return getattr(FullTask(), name)

    @property
    def unwrapped(self) -> Any:
        return getattr(self.inner, "unwrapped", self.inner)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)

    def observe(self) -> Observation:
        return self.inner.observe()

    def step(self, actions: Array) -> Step:
        return self.inner.step(actions)

    def keep(self, running: Array) -> None:
        self.inner.keep(running)

    @property
    def can_restart(self) -> bool:
        """A subclass that overrides `reset` can restart only if it overrides `restart` too."""
        cls = type(self)
        is_able = cls.reset is Wrapper.reset or cls.restart is not Wrapper.restart
        return is_able and self.__getattr__("can_restart")

    def restart(self, rng: np.random.Generator, ended: Array) -> None:
        self.inner.restart(rng, ended)

    def update_statistics(self, replay: Arrays) -> None:
        """Update the running statistics, unless that would invalidate the replay.

        If a subclass overrides `observe`, we don't know how to renormalise its observations. So the
        statistics stay fixed whenever a replay holds such observations.
        """
        if not replay or type(self).observe is Wrapper.observe:
            self.inner.update_statistics(replay)


class Memory(Wrapper):
    """A base for wrappers that add an agent's past to its observation.

    Only the steps on which the agent moved are remembered. So the agent sees the same past in
    training as in a user's loop that calls it only on its turns.
    """

    may_change_actions, remembers = False, True

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self.remembers_waits = self.__getattr__("remembers_waits")

    def moved(self, step: Step) -> Array:
        """An (E, L, 1) mask of who moved. Unlike `Step.acting`, it includes partners."""
        if step.acting is None or self.remembers_waits:
            return np.ones((*step.rewards.shape, 1), bool)
        return (step.acting | step.partners())[..., None]


class History(Memory):
    """Frame stacking: shows an agent its last `length` observations and its actions in between.

    The newest observation comes first, so an action mask stays at the front. Zeros stand for the
    time before the episode began. This wrapper takes the place of a recurrent network, which the
    engine doesn't have.
    """

    def __init__(self, inner: Any, length: int) -> None:
        super().__init__(inner)
        self.length, self.one_hots = length, np.eye(self.actions, dtype=np.float32)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        self.seen = self.without_a_past()

    def restart(self, rng: np.random.Generator, ended: Array) -> None:
        self.inner.restart(rng, ended)
        frames, behaviour = self.without_a_past()
        self.seen = Observation(np.where(ended[:, None, None], frames, self.seen.own), behaviour)

    def without_a_past(self) -> Observation:
        own, behaviour = self.inner.observe()
        features = own.shape[2]
        frames = np.zeros((*own.shape[:2], self.length * (features + self.actions)), np.float32)
        frames[..., :features] = own
        return Observation(frames, behaviour)

    def observe(self) -> Observation:
        return self.seen

    def step(self, actions: Array) -> Step:
        step = self.inner.step(actions)
        own, behaviour = _observe_after(self.inner, actions)
        older = self.seen.own[..., : -(own.shape[2] + self.actions)]
        taken = actions if self.continuous else self.one_hots[actions]
        past = np.concatenate([taken, older], -1)
        past = np.where(self.moved(step), past, self.seen.own[..., own.shape[2] :])
        self.seen = Observation(np.concatenate([own, past], -1), behaviour)
        return step

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        self.seen = self.seen.of(running)

    def update_statistics(self, replay: Arrays) -> None:
        """Renormalise the observation in each frame. Actions and zero padding stay as they are."""
        frames = {
            name: column.reshape(*column.shape[:-1], self.length, column.shape[-1] // self.length)
            for name, column in replay.items()
            if name in ("own", "next_own")
        }
        blank = {name: ~column[..., 1:, :].any(-1) for name, column in frames.items()}
        observations = {name: column[..., : -self.actions] for name, column in frames.items()}
        self.inner.update_statistics(replay | observations)
        for name, column in frames.items():
            column[..., 1:, :][blank[name]] = 0


class Recalling(Memory):
    """Appends to `own` the running mean of `read(behaviour)` for each teammate.

    The first observation of an episode shows no action yet, so it is left out of the mean.
    """

    def __init__(self, inner: Any, read: Callable[[Array], Array]) -> None:
        super().__init__(inner)
        self.read = read

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        self.seen = self.inner.observe()
        # `mean` is the current mean, and `earlier` is the mean at each agent's last move. `moves`
        # counts each agent's moves.
        self.mean = self.earlier = np.zeros_like(self.read(self.seen.behaviour))
        self.moves = np.zeros((*self.seen.own.shape[:2], 1, 1), self.mean.dtype)

    def observe(self) -> Observation:
        own, behaviour = self.seen
        recalled = self.mean.reshape(*own.shape[:2], -1)
        return Observation(np.concatenate([own, recalled], -1), behaviour)

    def step(self, actions: Array) -> Step:
        step = self.inner.step(actions)
        self.seen, moved = _observe_after(self.inner, actions), self.moved(step)[..., None]
        self.earlier, self.moves = np.where(moved, self.mean, self.earlier), self.moves + moved
        change = (self.read(self.seen.behaviour) - self.earlier) / np.maximum(self.moves, 1)
        self.mean = self.earlier + (self.moves > 0) * change
        return step

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        self.seen, self.mean = self.seen.of(running), self.mean[running]
        self.earlier, self.moves = self.earlier[running], self.moves[running]


def _observe_after(task: Any, actions: Array) -> Observation:
    """Observe the task after these actions, and check that the number of episodes still fits."""
    seen = task.observe()
    if len(seen.own) != len(actions):
        raise UserError("a memory has to know which episodes ended: call act.keep(running)")
    return seen
