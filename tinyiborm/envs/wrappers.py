"""Wrappers change a task for any method. Each is a task itself, around an `inner` one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.envs.protocol import FullTask, Observation, Step


class Wrapper:
    """Passes everything on to `inner`. A subclass overrides what it changes."""

    may_change_actions = True  # on their way to `inner`. Saying no makes it a quicker partner.

    def __init__(self, inner: Any) -> None:
        self.inner, self.actions = inner, inner.actions
        self.masked = self.__getattr__("masked")  # Every step asks, so these are fetched once.
        self.continuous = self.__getattr__("continuous")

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

    @property
    def can_restart(self) -> bool:
        """A subclass that has its own `reset` needs its own `restart` too."""
        own = type(self)
        is_able = own.reset is Wrapper.reset or own.restart is not Wrapper.restart
        return is_able and self.__getattr__("can_restart")

    def restart(self, rng: np.random.Generator, ended: Array) -> None:
        self.inner.restart(rng, ended)

    def update_statistics(self, replay: Arrays) -> None:
        """Nothing says how to rewrite what a subclass shows. So beside a replay that holds such
        observations, the statistics stay as they are."""
        if not replay or type(self).observe is Wrapper.observe:
            self.inner.update_statistics(replay)


class Memory(Wrapper):
    """Remembers each agent's own moves. The steps that an agent sits out leave no trace, so it is
    shown the same past in a loop that asks it only on its turns."""

    may_change_actions, remembers = False, True

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self.remembers_waits = self.__getattr__("remembers_waits")

    def moved(self, step: Step) -> Array:
        """(E, L, 1). A partner's seat counts as moving, since `Step.acting` leaves it out."""
        if step.acting is None or self.remembers_waits:
            return np.ones((*step.rewards.shape, 1), bool)
        return (step.acting | step.partners())[..., None]


class History(Memory):
    """Shows a learner its last `length` observations, each with its own action before it.

    The newest comes first, so an action mask stays in front. Zeros stand for the time before the
    episode began. The engine has no recurrent network, so this stands in for one.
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
        own, behaviour = _after(self.inner, actions)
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
        """Each frame's observation is rewritten. Actions and the zeros before the start stay."""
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
    """Adds to `own` the mean of what has been `read` from each teammate's behaviour so far.

    The start of an episode shows no action yet, so it doesn't count.
    """

    def __init__(self, inner: Any, read: Callable[[Array], Array]) -> None:
        super().__init__(inner)
        self.read = read

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        self.seen = self.inner.observe()
        # The mean now, the mean at each agent's last move, and the number of its moves.
        self.mean = self.earlier = np.zeros_like(self.read(self.seen.behaviour))
        self.moves = np.zeros((*self.seen.own.shape[:2], 1, 1), self.mean.dtype)

    def observe(self) -> Observation:
        own, behaviour = self.seen
        recalled = self.mean.reshape(*own.shape[:2], -1)
        return Observation(np.concatenate([own, recalled], -1), behaviour)

    def step(self, actions: Array) -> Step:
        step = self.inner.step(actions)
        self.seen, moved = _after(self.inner, actions), self.moved(step)[..., None]
        self.earlier, self.moves = np.where(moved, self.mean, self.earlier), self.moves + moved
        change = (self.read(self.seen.behaviour) - self.earlier) / np.maximum(self.moves, 1)
        self.mean = self.earlier + (self.moves > 0) * change
        return step

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        self.seen, self.mean = self.seen.of(running), self.mean[running]
        self.earlier, self.moves = self.earlier[running], self.moves[running]


def _after(task: Any, actions: Array) -> Observation:
    """What follows these actions, for a wrapper that remembers each episode."""
    seen = task.observe()
    if len(seen.own) != len(actions):
        raise UserError("a memory has to know which episodes ended: call act.keep(running)")
    return seen
