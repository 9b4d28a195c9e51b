"""One copy of a Gymnasium or PettingZoo environment, and the episode that it is playing."""

import re
from typing import Any

import numpy as np

from tinyiborm.adapters.apis import MASK, ByAgent, SingleAgentApi
from tinyiborm.adapters.copies import declared, generators_in, reseed
from tinyiborm.adapters.factories import OLD_GYM
from tinyiborm.adapters.spaces import Spaces
from tinyiborm.common import Array, UserError
from tinyiborm.envs.checks import flags, shaped

RESULTS = "observation", "reward", "terminated", "truncated", "info"
# Python raises errors with these texts when an environment with the old Gym interface is called
# through Gymnasium's interface.
OLD_GYM_ERRORS = (
    r"reset\(\) got an unexpected keyword argument '(seed|options)'|\(expected 5, got 4\)"
)


def _results(call: str, given: Any, *names: str) -> Any:
    if not isinstance(given, tuple) or len(given) != len(names):
        expected = f"expected ({', '.join(names)})"
        raise UserError(f"the task's {call} gave {given!r:.60}; {expected}. {OLD_GYM}")
    return given


def _refuse_old_gym(error: Exception) -> None:
    if re.search(OLD_GYM_ERRORS, str(error)):
        raise UserError(
            f"the task doesn't have Gymnasium's interface: {error}. {OLD_GYM}"
        ) from error


def _reward(agent: Any, value: Any) -> float:
    # The env checker will check that it is finite.
    if isinstance(value, int | float | np.floating):
        return float(value)
    return float(shaped(f"the task's reward for {agent}", np.squeeze(value), ()))


def _flag(field: str, value: Any) -> bool:
    return bool(value if isinstance(value, bool | np.bool) else flags(field, np.squeeze(value), ()))


def _success(info: Any) -> bool | None:
    """Whether the info reports success, or None if it doesn't mention success.

    If there are several flags, such as one for each agent, all of them must be true.
    """
    success = info.get("is_success", info.get("success"))
    if success is None or type(success) is bool:
        return success
    success = np.ravel(list(success.values()) if isinstance(success, dict) else success)
    return bool(flags("the task's success", success, ("flags",)).all())


class Episode:
    """Steps one environment, and tracks which agents are present and which are to move.

    `now` holds each agent's current observation, and `before` holds its observation at its last
    move.
    """

    def __init__(self, env: Any) -> None:
        self.env, self.generators = env, generators_in(env)
        self.action_masks = next(filter(callable, declared(env, "action_masks")), None)

    def reset(self, seed: int) -> Any:
        reseed(self.generators, seed)
        try:
            return _results("reset()", self.env.reset(seed=seed), "observation", "info")
        except TypeError as error:
            _refuse_old_gym(error)
            raise

    def play(self, action: Any) -> Any:
        try:
            return _results("step()", self.env.step(action), *RESULTS)
        except ValueError as error:
            _refuse_old_gym(error)
            raise

    def infos(self, info: Any, has_terminated: bool = False) -> ByAgent:
        """Return each agent's info, with the mask from the `action_masks()` method added to it."""
        infos = self.api.infos(info)
        if self.spaces.masks_by_method and self.action_masks and not has_terminated:
            return self.api.infos({**(info or {}), MASK: self.action_masks()})
        return infos

    def start(self, spaces: Spaces, seed: int) -> None:
        self.spaces, self.api = spaces, spaces.api
        self.gone: set[Any] = set()
        self.won: ByAgent = {}  # the success flag in each agent's latest info
        observations, infos = self.reset(seed)
        self.present = self.api.current_agents(self.env)
        self.movers = self.api.movers(self.env, self.present)
        self.now = self.read(observations, self.infos(infos))
        self.before = np.full_like(self.now, np.nan)  # Nobody has moved yet.

    def read(self, observations: Any, infos: ByAgent) -> Array:
        seen = self.api.by_agent("observation", observations)
        for agent in self.present:
            if agent not in seen or agent not in self.spaces.seen:
                raise UserError(f"{agent} is to act, but has no observation or no spaces")
        return self.spaces.rows(seen, infos)

    def step_single_agent(self, action: Any) -> list[tuple[float, bool, bool, bool]]:
        """A faster `step` for a single agent, which skips the tracking of who joins and leaves."""
        seen, reward, ended, cut_short, info = self.play(action)
        ended = _flag("the task's `terminated`", ended)
        (agent,), infos = self.spaces.agents, self.infos(info, ended)
        if _flag("the task's `truncated`", cut_short) or ended:
            self.present = []
        self.won[agent] = _success(infos[agent])
        self.now = self.spaces.rows({agent: seen}, infos)
        return [(_reward(agent, reward), True, ended, False)]

    def step(self, actions: list[Any]) -> list[tuple[float, bool, bool, bool]]:
        """Play one step. Return (reward, acted, has finished, waits next) for each agent."""
        if type(self.api) is SingleAgentApi:
            return self.step_single_agent(*actions)
        api, asked, moved, cut_short = self.api, self.present, self.movers, []
        given = self.play(api.to_env(actions, asked))
        observations, rewards, terminated, truncated, infos = given
        rewards, infos = api.by_agent("reward", rewards), self.infos(infos)
        terminated = api.by_agent("terminated", terminated)
        truncated = api.by_agent("truncated", truncated)
        current_agents = api.current_agents(self.env)
        for agent in self.gone.intersection(current_agents):
            if not (terminated.get(agent) or truncated.get(agent)):
                raise UserError(
                    f"{agent} came back after it had left, which isn't supported: keep the agent "
                    "in the episode while it waits, and ignore its actions"
                )
        for agent in asked:
            if not (agent in rewards and agent in terminated and agent in truncated):
                raise UserError(f"{agent} acted, but lacks a reward, `terminated` or `truncated`")
            ended = _flag("the task's `terminated`", terminated[agent])
            if _flag("the task's `truncated`", truncated[agent]) and not ended:
                cut_short.append(agent)
            if ended or agent in cut_short or agent not in current_agents:
                self.gone.add(agent)
            self.won[agent] = _success(infos.get(agent) or {})
        self.present = [agent for agent in current_agents if agent not in self.gone]
        self.movers = api.movers(self.env, self.present)
        for number, agent in enumerate(self.spaces.agents):
            if agent in moved or api.remembers_waits:
                self.before[number] = self.now[number]
        self.now = self.read(observations, infos)
        going_on = self.present + cut_short
        return [
            (
                _reward(agent, rewards.get(agent, 0.0)),
                agent in moved,
                agent not in going_on,
                agent in self.present and agent not in self.movers,
            )
            for agent in self.spaces.agents
        ]
