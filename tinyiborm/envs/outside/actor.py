"""Lets a trained method play an outside task in the user's own loop."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.outside.spaces import Spaces


class TaskActor:
    """For a `tinyiborm.Task`: an `Observation` in, and (E, L) actions out."""

    def __init__(self, player: Any) -> None:
        self.player = player

    def reset(self) -> None:
        pass

    def __call__(self, observations: Any, infos: Any = None) -> Any:
        seen = self.player.task.admit(observations)
        return self.player.policy(SimpleNamespace(observe=lambda: seen))


class EnvironmentActor(TaskActor):
    """For Gymnasium and PettingZoo. It remembers the last observations, to show behaviour."""

    def __init__(self, player: Any, spaces: Spaces) -> None:
        super().__init__(player)
        self.spaces = spaces
        self.reset()

    def reset(self) -> None:
        self.before: Array | None = None

    def __call__(self, observations: Any, infos: Any = None) -> Any:
        spaces = self.spaces
        if spaces.masks_in_info and infos is None:
            raise UserError(
                "this task's action masks are in its infos: call act(observations, infos)"
            )
        seen = spaces.dialect.by_agent("observation", observations)
        if seen and not seen.keys() & spaces.seen.keys():
            raise UserError(f"the run's agents are {spaces.agents}, not {list(seen)}")
        now = spaces.rows(seen, spaces.dialect.infos(infos))[np.newaxis]
        before, self.before = now if self.before is None else self.before, now
        (actions,) = super().__call__(spaces.observation(now, before))
        return spaces.native(actions, [agent for agent in seen if agent in spaces.seen])
