"""Playing with partners: the learner takes one seat, and a frozen partner takes all the others."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.protocol import Observation, Policy, Step
from tinyiborm.envs.wrappers import Wrapper


class Partner:
    """Plays some of a task's episodes. This one is a script, and so has nothing to remember."""

    def __init__(self, name: str, script: Policy) -> None:
        self.name, self.script = name, script

    def reset(self, rng: np.random.Generator) -> None:
        """New episodes begin."""

    def act(self, task: "Partnered", episodes: Array) -> Array:
        """An action for every seat of the episodes where the (E,) mask is true."""
        return self.script(task.inner)[episodes]

    def keep(self, running: Array) -> None:
        """Some of its episodes have ended, as in `Task.keep`."""


class OwnFunction(Partner):
    """A user's function, from an `Observation` of all seats to their (E, L) actions."""

    def act(self, task: "Partnered", episodes: Array) -> Array:
        seen = task.observe().of(episodes)
        actions = np.asarray(self.script(seen))
        if actions.shape != seen.own.shape[:2] or not np.isin(actions, range(task.actions)).all():
            raise UserError(
                f"it gave {actions!r:.60}; expected whole numbers from 0 to {task.actions - 1}, "
                f"in the shape {seen.own.shape[:2]}"
            )
        return actions


class Partnered(Wrapper):
    """Each episode draws the learner's seat, and one of the `partners` for the other seats.

    The task keeps its shape, so any policy can take a seat: it chooses for all of them, and is
    overruled in all but its own. `Step.acting` keeps the others out of its learning.
    """

    def __init__(self, inner: Any, partners: Sequence[Partner]) -> None:
        super().__init__(inner)
        self.partners = partners

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        self.views: dict[Callable | None, Observation] = {}
        if (seats := self.observe().own.shape[1]) == 1:
            raise UserError("this task has only one seat, so it has no room for --partners")
        self.seats = rng.integers(seats, size=episodes)
        # Partners get a generator of their own, so all of them meet the same episodes and seats.
        dice = np.random.default_rng(rng.integers(2**63))
        self.drawn = dice.integers(len(self.partners), size=episodes)
        for partner in self.partners:
            partner.reset(dice)

    def observe(self, view: Any = None) -> Observation:
        """A partner may have been trained on another `view`. Each is worked out once a step."""
        view = None if view == self.inner.view else view
        if view not in self.views:
            self.views[view] = self.inner.observe(view) if view else self.inner.observe()
        return self.views[view]

    def step(self, actions: Array) -> Step:
        joint = np.empty_like(actions)
        for number in np.unique(self.drawn):
            partner, episodes = self.partners[number], self.drawn == number
            try:
                joint[episodes] = partner.act(self, episodes)
            except UserError as error:
                raise UserError(f"the partner {partner.name} can't play here: {error}") from error
        mine = self.seats[:, None] == np.arange(actions.shape[1])  # (E, L)
        joint[mine] = actions[mine]
        step = self.inner.step(joint)
        self.views = {}
        return step._replace(
            acting=mine if step.acting is None else mine & step.acting,
            finished=~mine if step.finished is None else ~mine | step.finished,
            seats=self.seats,
            waiting=np.zeros_like(mine) if step.acting is None else step.waiting,
        )

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        for number in np.unique(self.drawn[~running]):
            self.partners[number].keep(running[self.drawn == number])
        self.seats, self.drawn = self.seats[running], self.drawn[running]
        self.views = {view: seen.of(running) for view, seen in self.views.items()}
