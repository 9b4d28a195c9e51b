"""A player is anything that can be evaluated: a trained method, or a `Partner.as_player`."""

from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.protocol import Observation, Step
from tinyiborm.envs.wrappers import Wrapper


class Player(Protocol):
    task: Any  # the task that `policy` receives, inside a `Seating` and any other wrappers
    rng: np.random.Generator  # for a policy that samples
    any_team: bool  # whether it can play in a team of any size

    def policy(self, task: Any) -> Array: ...


class Follower(Wrapper):
    """Lets a trained method act in episodes that other code runs, as a partner or in a user's loop.

    The follower replaces the task inside the method's wrappers, and passes on the observations that
    `respond` is given. The wrappers are stepped along with the real episodes, but they receive
    rewards of zero.
    """

    seen: Observation

    def __init__(self, player: Player, own_task: Any) -> None:
        """`own_task` is an unwrapped task like the one that the player was trained on."""
        super().__init__(own_task)
        self.player, player.task.seating.inner = player, self
        self.last: Array | None = None  # the policy's last actions, or None before the first step
        self.may_change_actions, layer = False, player.task
        while layer is not self:
            self.may_change_actions |= getattr(layer, "may_change_actions", True)
            layer = getattr(layer, "inner", self)

    def respond(self, seen: Observation, task: Any = None, acted: Array | None = None) -> Array:
        """Return the player's actions for the observation `seen`.

        `task` is the real task, for a policy that reads its state. `acted` is the `Step.acting` of
        the step that led to this observation.
        """
        player = self.player
        self.seen, self.inner, self.acted = seen, task or self.inner, acted
        self.received: list[Array] = []
        if self.last is None:
            player.task.reset(player.rng, len(seen.own))
        else:
            player.task.step(self.last)
        self.last = player.policy(player.task)
        if not self.may_change_actions:
            return self.last
        # The wrappers may change the actions. To find out how, we step a copy of the wrappers.
        self.received = []
        seating = player.task.seating
        deepcopy(player.task, {id(seating): seating}).step(self.last)
        if len(self.received) != 1:
            raise UserError("this method's wrapper must take one step of the task for each step")
        return self.received[0]

    def drop_ended(self, running: Array) -> None:
        if self.last is not None:
            self.player.task.keep(running)
            self.last = self.last[running]

    # The player's wrappers call the methods below, as they would on any task.

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        pass

    def observe(self) -> Observation:
        return self.seen

    def step(self, actions: Array) -> Step:
        self.received.append(actions)
        never, nobody = np.zeros(len(actions), bool), np.full(self.seen.behaviour.shape[:3], -1)
        return Step(np.zeros(actions.shape[:2]), nobody, never, never, acting=self.acted)

    def keep(self, running: Array) -> None:
        self.seen = self.seen.of(running)
