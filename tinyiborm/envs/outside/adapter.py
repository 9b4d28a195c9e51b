"""Copies of a Gymnasium or PettingZoo environment, played side by side as one `Task`."""

import math
import weakref
from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.outside.dialects import ByAgent, dialect_of
from tinyiborm.envs.outside.gate import numbers
from tinyiborm.envs.outside.spaces import Spaces
from tinyiborm.envs.protocol import Observation, Step

SUCCESS = ("is_success", "success")  # the usual keys of an info


def _close(envs: list[Any]) -> None:
    while envs:
        envs.pop().close()


def _results(call: str, given: Any, *names: str) -> Any:
    if not isinstance(given, tuple) or len(given) != len(names):
        raise UserError(f"the task's {call} gave {given!r:.60}; expected ({', '.join(names)})")
    return given


def _reward(agent: Any, value: Any) -> float:
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    return numbers(f"the task's reward for {agent}", np.squeeze(value), (), np.float64).item()


def _flag(name: str, agent: Any, value: Any) -> bool:
    if type(value) is not bool and (np.size(value) != 1 or value not in (0, 1)):
        raise UserError(f"the task's `{name}` for {agent} is {value!r:.60}; expected true or false")
    return bool(value)


class Episode:
    """One environment: who is to act in it, and what each saw now and a step ago."""

    def __init__(self, env: Any, spaces: Spaces) -> None:
        self.env, self.spaces, self.dialect = env, spaces, spaces.dialect
        self.gone: set[Any] = set()

    def start(self, seed: int) -> None:
        observations, infos = _results("reset()", self.env.reset(seed=seed), "observation", "info")
        self.now = self.before = self.read(observations, self.dialect.infos(infos))

    def read(self, observations: Any, infos: ByAgent) -> Array:
        self.present = [agent for agent in self.dialect.present(self.env) if agent not in self.gone]
        seen = self.dialect.by_agent("observation", observations)
        for agent in self.present:
            if agent not in seen or agent not in self.spaces.seen:
                raise UserError(f"{agent} is to act, but has no observation or no spaces")
        return self.spaces.rows(seen, infos)

    def step(self, actions: Array) -> tuple[list[float], list[bool], bool | None]:
        """Each agent's reward, whether it terminated, and whether all succeeded, if they say."""
        names = "observation", "reward", "terminated", "truncated", "info"
        given = self.env.step(self.spaces.native(actions, self.present))
        observations, *parts, infos = _results("step()", given, *names)
        rewards, terminated, truncated = parts = list(map(self.dialect.by_agent, names[1:], parts))
        for agent in self.present:
            for name, part in zip(names[1:], parts, strict=False):
                if agent not in part:
                    raise UserError(f"the task's `{name}` has no entry for {agent}, who acted")
            stopped = _flag("terminated", agent, terminated[agent])
            if _flag("truncated", agent, truncated[agent]) or stopped:
                self.gone.add(agent)
        infos, agents = self.dialect.infos(infos), self.spaces.agents
        self.before, self.now = self.now, self.read(observations, infos)
        won = [infos[a][key] for a in agents for key in SUCCESS if key in infos.get(a, ())]
        return (
            [_reward(agent, rewards.get(agent, 0.0)) for agent in agents],
            [bool(terminated.get(agent)) for agent in agents],
            all(won) if won else None,
        )


class Adapter:
    """Discrete actions count from 0, and continuous ones lie in [-1, 1]."""

    def __init__(self, recipe: Callable[[], Any], first: Any, needs: str, masks: bool) -> None:
        self.recipe, self.needs, self.masks = recipe, needs, masks
        self.pool = [first := recipe() if first is None else first]
        weakref.finalize(self, _close, self.pool)  # for whoever never calls `close`
        _, infos = _results("reset()", first.reset(seed=0), "observation", "info")
        self.spaces = Spaces(dialect_of(first), needs, masks, infos)
        self.actions, self.masked = self.spaces.actions, self.spaces.masked
        self.continuous = self.spaces.continuous
        declared = getattr(getattr(first, "spec", None), "max_episode_steps", None)
        self.time_limit = declared or getattr(first.unwrapped, "max_cycles", None)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process gets the recipe, and makes environments of its own."""
        return Adapter, (self.recipe, None, self.needs, self.masks)

    def close(self) -> None:
        _close(self.pool)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.pool += [self.recipe() for _ in range(episodes - len(self.pool))]
        self.episodes = [Episode(env, self.spaces) for env in self.pool[:episodes]]
        for episode in self.episodes:
            episode.start(seed=int(rng.integers(2**31)))  # fits any generator's seed

    def keep(self, running: Array) -> None:
        self.episodes = list(compress(self.episodes, running))

    def observe(self) -> Observation:
        now, before = np.array([(each.now, each.before) for each in self.episodes]).swapaxes(0, 1)
        return self.spaces.observation(numbers("the task's observation", now, now.shape), before)

    def step(self, actions: Array) -> Step:
        agents, shape = self.spaces.agents, actions.shape[:2]
        acting = np.array([[a in each.present for a in agents] for each in self.episodes])
        outcomes = [each.step(row) for each, row in zip(self.episodes, actions, strict=True)]
        rewards, terminated, won = zip(*outcomes, strict=True)
        over = np.array([not each.present for each in self.episodes])
        finished = np.array(terminated) | ~acting
        taken = np.full(shape, -1) if self.continuous else np.where(acting, actions, -1)
        return Step(
            rewards=np.array(rewards),
            teammate_actions=taken[:, self.spaces.teammates],
            terminated=over & finished.all(1),
            truncated=over & ~finished.all(1),
            success=None if set(won) == {None} else np.array(won, bool),
            acting=acting,
            finished=finished,
        )

    def render(self) -> Any:
        return self.episodes[0].env.render()
