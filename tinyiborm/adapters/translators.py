"""Translators for `tinyiborm.policy` on a user's task or environment.

They convert observations from the user's own loop into what the policy saw in training.
"""

from typing import Any

import numpy as np

from tinyiborm.adapters.apis import MASK, ByAgent
from tinyiborm.adapters.checker import EnvChecker
from tinyiborm.common import Array, UserError
from tinyiborm.envs.checks import flags
from tinyiborm.envs.own_loop import Translator
from tinyiborm.envs.protocol import Observation, Step


class TaskTranslator(Translator):
    """For a `Task`, whose observations only need checking."""

    def __init__(self, checker: EnvChecker, remembers: bool) -> None:
        """A policy that `remembers` depends on earlier observations, and on who acted on them."""
        self.checker, self.remembers = checker, remembers
        self.dropped: list[Array] = []  # the masks passed to `keep` since the last step

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        seen, self.acted = self.checker.check_observation(observations), None
        if isinstance(infos, tuple) and not first:
            if (acting := Step(*infos).acting) is not None:
                self.acted = flags(
                    "the step's `acting`", acting, ("episodes", self.checker.learners)
                )
                for running in self.dropped:
                    self.acted = self.acted[running]
        elif self.remembers and self.checker.someone_waits and not first:
            raise UserError(
                "this run remembers each agent's moves, and its agents sit out some steps: "
                "pass the task's last step too, as in act(task.observe(), step)"
            )
        self.dropped = []
        return seen

    def keep(self, running: Array) -> None:
        self.dropped.append(running)


class EnvironmentTranslator(TaskTranslator):
    """The translator for a Gymnasium or PettingZoo environment.

    It stores what each agent saw at its last move, because behaviour is computed from the change
    since then.
    """

    now: Array
    moving: Array  # (1, L): the agents whose actions from the latest call will be played

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        spaces = self.checker.adapter.spaces
        if spaces.masks_by_method and MASK not in (infos or ()):
            call = f"act(observation, {{{MASK!r}: env.action_masks()}})"
            raise UserError(f"this task's masks come from its action_masks(): call {call}")
        if spaces.masks_in_info and infos is None:
            raise UserError("this task's masks are in its infos: call act(observations, infos)")
        seen = spaces.api.by_agent("observation", observations)
        infos = spaces.api.infos(infos)
        self.present = [agent for agent in seen if agent in spaces.seen]
        if seen and not self.present:
            raise UserError(f"the run's agents are {spaces.agents}, not {list(seen)}")
        now, movers = spaces.rows(seen, infos)[np.newaxis], self.movers(seen, infos, first)
        if first:
            self.before = np.full_like(now, np.nan)
        else:
            self.acted, self.before[self.moving] = self.moving, self.now[self.moving]
        self.now, self.moving = now, np.array([[agent in movers for agent in spaces.agents]])
        return self.checker.check_observation(spaces.observation(now, self.before))

    def movers(self, seen: ByAgent, infos: ByAgent, first: bool) -> list[Any]:
        """The agents whose actions the user will play."""
        spaces = self.checker.adapter.spaces
        if self.checker.remembers_waits:
            if first and self.remembers and len(self.present) == 1:
                raise UserError(
                    "this run is from an earlier release, and its history includes other agents' "
                    "turns: pass every agent's observation at every turn, or train it again"
                )
            return spaces.agents
        movers = [agent for agent in self.present if self.asked is None or agent in self.asked]
        if not spaces.api.takes_turns or not self.remembers:
            return movers

        def may_move(agent: Any) -> bool:
            mask = spaces.mask(agent, seen, infos)
            has_a_move = mask is None or isinstance(mask, tuple) or bool(np.any(mask))
            # PettingZoo's converter from turns to parallel steps names the active agent.
            return has_a_move and (infos.get(agent) or {}).get("active_agent", agent) == agent

        if len(movers) > 1 and len(movers := list(filter(may_move, movers))) > 1:
            raise UserError(
                "this run remembers each player's moves, so it has to know whose turn it is: "
                "call act({agent: observation}, {agent: info}) for the agent that is to move"
            )
        return movers

    def write(self, actions: Array) -> Any:
        spaces = self.checker.adapter.spaces
        return spaces.api.to_env(spaces.to_env(actions)[0], self.present)
