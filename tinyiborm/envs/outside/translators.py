"""Lets a trained method play an outside task in the user's own loop."""

from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.outside.gate import Gate
from tinyiborm.envs.players import Translator
from tinyiborm.envs.protocol import Observation


class TaskTranslator(Translator):
    """For a `tinyiborm.Task`, whose observations only need checking."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        return self.gate.admit(observations)


class EnvironmentTranslator(TaskTranslator):
    """For Gymnasium and PettingZoo. It remembers the last observations, to show behaviour."""

    now: Array

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        spaces = self.gate.inner.spaces
        if spaces.masks_in_info and infos is None:
            raise UserError("this task's masks are in its infos: call act(observations, infos)")
        seen = spaces.dialect.by_agent("observation", observations)
        self.present = [agent for agent in seen if agent in spaces.seen]
        if seen and not self.present:
            raise UserError(f"the run's agents are {spaces.agents}, not {list(seen)}")
        now = spaces.rows(seen, spaces.dialect.infos(infos))[np.newaxis]
        before, self.now = now if first else self.now, now
        return self.gate.admit(spaces.observation(now, before))

    def write(self, actions: Array) -> Any:
        return self.gate.inner.spaces.native(actions[0], self.present)
