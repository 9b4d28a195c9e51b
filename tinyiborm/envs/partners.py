"""Playing with partners: the learner controls one agent, and a partner controls the others.

An agent's place in the task is called a seat.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.protocol import Observation, Policy, Step
from tinyiborm.envs.wrappers import Wrapper


class Partner:
    """A policy that doesn't learn. It plays beside a learner, or is evaluated in its place.

    This class runs a script, which reads the state of a built-in task. A subclass that keeps its
    own state overrides `reset`, `act` and `keep`.
    """

    script: Policy | None = None
    version = ""  # The version changes when the user edits the partner's code.
    any_team = False
    task: "Seating"  # Only a partner from `as_player` has a task and a generator.
    rng: np.random.Generator

    def __init__(self, name: str, script: Policy | None = None) -> None:
        self.name, self.script = name, script
        # Partners with equal identities count as the same partner. A subclass may identify itself
        # by something better than its name, such as a run's weights.
        self.identity = name

    def join(self, kind: Any) -> "Partner":
        """Return a partner that is ready to play this kind of task."""
        return self

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        """Prepare to play this many new episodes."""

    def act(self, task: "Seating", episodes: Array) -> Array:
        """Return an action for every seat, in the episodes where the (E,) mask is true."""
        if self.script is None:
            raise NotImplementedError
        return self.script(task.inner)[episodes]

    def keep(self, running: Array) -> None:
        """Drop this partner's episodes that have ended, as `Task.keep` does."""

    def as_player(self, task: Any) -> Self:
        """Return a copy that takes the learner's seat, to be evaluated like a method."""
        player = copy(self)
        player.task, player.rng = Seating(task, stand_in=player), np.random.default_rng(0)
        return player

    def policy(self, task: "Seating") -> Array:
        episodes = np.ones(task.episodes, bool)
        plays = episodes[:, None]  # Without other partners, this partner plays every seat.
        if task.partners:
            plays = task.seats[:, None] == np.arange(task.observe().own.shape[1])
        return task.actions_of(self, episodes, plays)


class Seating(Wrapper):
    """The innermost wrapper of every task. It lets partners play some of the seats.

    Each episode draws the learner's seat, unless `seat` fixes it, and draws one of the `partners`
    for all the other seats. The task's arrays keep their shapes, so any policy can be the learner:
    the policy chooses an action for every seat, and the partner's actions replace all but the
    learner's. `Step.acting` keeps the partner's seats out of the training data. With no partners,
    the policy plays every seat.
    """

    # A run that plays as a partner has no partners in its own `Seating`.
    may_change_actions = False

    def __init__(self, inner: Any, seat: str = "", stand_in: Partner | None = None) -> None:
        """An evaluation may later replace `inner` with a test task, and keep the outer wrappers."""
        super().__init__(inner)
        # the learner's seat, as an agent's name or number, or "" for a random seat
        self.seat = seat
        self.stand_in = stand_in  # a partner that plays in the learner's place
        self.partners: Sequence[Partner] = ()
        self.most_at_once: int | None = None  # the most partners that one rollout may use
        self.views: dict[Any, Observation] = {}

    @property
    def seating(self) -> "Seating":
        """Wrappers forward unknown attributes, so `task.seating` works on any outer wrapper."""
        return self

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        self.actions = self.inner.actions  # A test task may have more agents, and so more targets.
        if self.stand_in:
            self.episodes = episodes
            self.stand_in.reset(self.stand_in.rng, episodes)
        if not self.partners:
            return
        self.views = {}
        self.acted: Array | None = None  # the last step's `acting`, for partners that remember
        if (seats := self.observe().own.shape[1]) == 1:
            raise UserError("this task has only one seat, so it has no room for --partners")
        self.seats = rng.integers(seats, size=episodes)
        if self.seat:
            self.seats[:] = self.seat_number(seats)
        # Partners get their own generator. So the episodes and seats are the same, whichever
        # partners play.
        partner_rng = np.random.default_rng(rng.integers(2**63))
        present = np.arange(len(self.partners))
        if self.most_at_once and len(present) > self.most_at_once:
            present = partner_rng.choice(present, self.most_at_once, replace=False)
        self.drawn = present[partner_rng.integers(len(present), size=episodes)]
        for number, count in zip(*np.unique(self.drawn, return_counts=True), strict=True):
            self.partners[number].reset(partner_rng, int(count))

    def seat_number(self, seats: int) -> int:
        for names in (self.agent_names, [str(number) for number in range(seats)]):
            if self.seat in names:
                return names.index(self.seat)
        choices = "".join(f"{name}, " for name in self.agent_names)
        choices += f"{'or ' * bool(choices)}a number from 0 to {seats - 1}"
        raise UserError(f"--seat must be {choices}, not {self.seat!r}")

    def actions_of(self, partner: Partner, episodes: Array, plays: Array) -> Array:
        """Get a partner's actions in its episodes, and check them against the action mask.

        Only the seats in the (E, L) mask `plays` are checked, since the other actions are not used.
        """
        try:
            actions = partner.act(self, episodes)
            if self.masked:
                masks = self.observe().own[episodes]
                allowed = np.take_along_axis(masks, actions[..., None], -1)[..., 0] > 0
                if (forbidden := actions[plays[episodes] & ~allowed]).size:
                    raise UserError(
                        f"it chose action {forbidden[0]}, which the action mask forbids. The mask "
                        f"is seen.own[..., :{self.actions}], with a 1 for each allowed action"
                    )
        except UserError as error:
            raise UserError(f"the partner {partner.name} can't play here: {error}") from error
        return actions

    @property
    def can_restart(self) -> bool:
        """Episodes can't restart one by one, since a partner resets all its episodes at once."""
        return not (self.partners or self.stand_in) and self.inner.can_restart

    def observe(self, view: Any = None) -> Observation:
        """Observe in the given `view`, since a partner may have been trained on a different view.

        Each view is computed once per step.
        """
        if not self.partners:
            return self.inner.observe()
        view = None if view == self.view else view
        if view not in self.views:
            self.views[view] = self.inner.observe(view) if view else self.inner.observe()
        return self.views[view]

    def step(self, actions: Array) -> Step:
        if not self.partners:
            return self.inner.step(actions)
        joint = np.empty_like(actions)
        mine = self.seats[:, None] == np.arange(actions.shape[1])  # (E, L)
        for number in np.unique(self.drawn):
            episodes = self.drawn == number
            joint[episodes] = self.actions_of(self.partners[number], episodes, ~mine)
        joint[mine] = actions[mine]
        step = self.inner.step(joint)
        self.views, self.acted = {}, step.acting
        return step._replace(
            acting=mine if step.acting is None else mine & step.acting,
            seats=self.seats,
            waiting=np.zeros_like(mine) if step.acting is None else step.waiting,
        )

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        if self.stand_in:
            self.episodes = int(running.sum())
            self.stand_in.keep(running)
        if not self.partners:
            return
        for number in np.unique(self.drawn[~running]):
            self.partners[number].keep(running[self.drawn == number])
        self.seats, self.drawn = self.seats[running], self.drawn[running]
        self.acted = None if self.acted is None else self.acted[running]
        self.views = {view: seen.of(running) for view, seen in self.views.items()}
