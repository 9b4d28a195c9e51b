"""Copies of a Gymnasium or PettingZoo environment, played side by side as one `Task`."""

import pickle
import weakref
from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.outside.copies import Original, generators_in, layers, reseed, seeded_globals
from tinyiborm.envs.outside.dialects import ByAgent, Single
from tinyiborm.envs.outside.gate import TaskTranslator, flags, shaped
from tinyiborm.envs.outside.spaces import Spaces
from tinyiborm.envs.protocol import Observation, Step, random_actions

RESULTS = "observation", "reward", "terminated", "truncated", "info"
LIMITS = "max_episode_steps", "_max_episode_steps", "max_cycles", "max_steps"  # the usual names


def _close(episodes: list["Episode"]) -> None:
    while episodes:
        episodes.pop().env.close()


def _results(call: str, given: Any, *names: str) -> Any:
    if not isinstance(given, tuple) or len(given) != len(names):
        raise UserError(f"the task's {call} gave {given!r:.60}; expected ({', '.join(names)})")
    return given


def _reward(agent: Any, value: Any) -> float:
    if isinstance(value, int | float | np.floating):  # The gate checks that it is finite.
        return float(value)
    return float(shaped(f"the task's reward for {agent}", np.squeeze(value), ()))


def _flag(field: str, value: Any) -> bool:
    return bool(value if isinstance(value, bool | np.bool) else flags(field, np.squeeze(value), ()))


def _success(info: Any) -> bool | None:
    """None if the info doesn't say. Several flags, such as one for each agent, must all be true."""
    said = info.get("is_success", info.get("success"))
    if said is None or type(said) is bool:
        return said
    said = np.ravel(list(said.values()) if isinstance(said, dict) else said)
    return bool(flags("the task's success", said, ("flags",)).all())


class Episode:
    """One environment and its episode: who is to act, and what each saw now and a step ago."""

    def __init__(self, env: Any) -> None:
        self.env, self.generators = env, generators_in(env)

    def reset(self, seed: int) -> Any:
        reseed(self.generators, seed)
        return _results("reset()", self.env.reset(seed=seed), "observation", "info")

    def start(self, spaces: Spaces, seed: int) -> None:
        self.spaces, self.dialect = spaces, spaces.dialect
        self.gone: set[Any] = set()
        self.won: ByAgent = {}  # What each agent's latest step said of success.
        observations, infos = self.reset(seed)
        self.present = self.dialect.listed(self.env)
        self.movers = self.dialect.movers(self.env, self.present)
        self.now = self.before = self.read(observations, self.dialect.infos(infos))

    def read(self, observations: Any, infos: ByAgent) -> Array:
        seen = self.dialect.by_agent("observation", observations)
        for agent in self.present:
            if agent not in seen or agent not in self.spaces.seen:
                raise UserError(f"{agent} is to act, but has no observation or no spaces")
        return self.spaces.rows(seen, infos)

    def step_alone(self, action: Any) -> list[tuple[float, bool, bool, bool]]:
        """As `step`, for Gymnasium's single agent. Nobody comes or goes, which saves much time."""
        seen, reward, ended, cut_short, info = _results("step()", self.env.step(action), *RESULTS)
        (agent,), infos = self.spaces.agents, self.dialect.infos(info)
        ended = _flag("the task's `terminated`", ended)
        if _flag("the task's `truncated`", cut_short) or ended:
            self.present = []
        self.won[agent] = _success(infos[agent])
        self.now = self.spaces.rows({agent: seen}, infos)
        return [(_reward(agent, reward), True, ended, False)]

    def step(self, actions: list[Any]) -> list[tuple[float, bool, bool, bool]]:
        """For each agent: its reward, and whether it acted, has finished, and is now to wait."""
        if type(self.dialect) is Single:
            return self.step_alone(*actions)
        dialect, asked, moved, cut_short = self.dialect, self.present, self.movers, []
        given = self.env.step(dialect.native(actions, asked))
        observations, rewards, terminated, truncated, infos = _results("step()", given, *RESULTS)
        rewards, infos = dialect.by_agent("reward", rewards), dialect.infos(infos)
        terminated = dialect.by_agent("terminated", terminated)
        truncated = dialect.by_agent("truncated", truncated)
        listed = dialect.listed(self.env)
        for agent in self.gone.intersection(listed):
            if not (terminated.get(agent) or truncated.get(agent)):
                raise UserError(
                    f"{agent} came back after it had left, which isn't supported: keep it in the "
                    "episode while it waits, and ignore its actions"
                )
        for agent in asked:
            if not (agent in rewards and agent in terminated and agent in truncated):
                raise UserError(f"{agent} acted, but lacks a reward, `terminated` or `truncated`")
            ended = _flag("the task's `terminated`", terminated[agent])
            if _flag("the task's `truncated`", truncated[agent]) and not ended:
                cut_short.append(agent)
            if ended or agent in cut_short or agent not in listed:
                self.gone.add(agent)
            self.won[agent] = _success(infos.get(agent) or {})
        self.present = [agent for agent in listed if agent not in self.gone]
        self.movers = dialect.movers(self.env, self.present)
        self.before, self.now = self.now, self.read(observations, infos)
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


class Adapter:
    """Discrete actions count from 0, and continuous ones lie in [-1, 1]."""

    def __init__(
        self,
        recipe: Callable[[], Any],
        first: Any,
        needs: str,
        masks: bool,
        original: Original | None = None,
    ) -> None:
        self.recipe, self.arguments = recipe, (recipe, None, needs, masks)
        self.original, self.copied = original, original and original.digest()
        self.pool = [Episode(first := recipe() if first is None else first)]
        weakref.finalize(self, _close, self.pool)  # for whoever never calls `close`
        with seeded_globals(0):
            self.spaces = Spaces(first, needs, masks, *self.pool[0].reset(0))
        self.actions, self.masked = self.spaces.actions, self.spaces.masked
        self.continuous, self.agent_names = self.spaces.continuous, self.spaces.agents
        declared = (vars(layer).get(name) for layer in layers(first) for name in LIMITS)
        self.own_limit = min((n for n in declared if type(n) is int and n > 0), default=None)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process gets the recipe, even a lambda, and makes environments of its own."""
        return _unpickled, (import_extra("cloudpickle", "gym").dumps(self.arguments),)

    def close(self) -> None:
        _close(self.pool)

    drop_copies = close  # The next `reset` makes new ones.

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        if self.original and (digest := self.original.digest()) != self.copied:
            self.drop_copies()
            self.copied = digest
        self.pool += [Episode(self.recipe()) for _ in range(episodes - len(self.pool))]
        self.episodes = self.pool[:episodes]
        self.restart(rng, np.ones(episodes, bool))

    def restart(self, rng: np.random.Generator, ended: Array) -> None:
        seeds = rng.integers(2**31, size=ended.sum()).tolist()  # These fit any generator.
        self.seed = seeds[0] + 2**30  # of the global generators; it grows with each step
        with seeded_globals(self.seed):
            for episode, seed in zip(compress(self.episodes, ended), seeds, strict=True):
                episode.start(self.spaces, seed)

    def keep(self, running: Array) -> None:
        self.episodes = list(compress(self.episodes, running))

    def observe(self) -> Observation:
        now, before = np.array([(each.now, each.before) for each in self.episodes]).swapaxes(0, 1)
        return self.spaces.observation(now, before)

    def step(self, actions: Array) -> Step:
        self.seed += 1
        with seeded_globals(self.seed):
            outcomes = np.array(list(map(Episode.step, self.episodes, self.spaces.native(actions))))
        rewards = outcomes[..., 0]
        acting, finished, waiting = outcomes[..., 1:].transpose(2, 0, 1) > 0
        over = np.array([not each.present for each in self.episodes])
        taken = np.full(acting.shape, -1) if self.continuous else np.where(acting, actions, -1)
        won = [each.won.values() for each in self.episodes]
        spoken = any(said is not None for each in won for said in each)
        return Step(
            rewards=rewards,
            teammate_actions=taken[:, self.spaces.teammates],
            terminated=over & finished.all(1),
            truncated=over & ~finished.all(1),
            success=np.array([all(each) for each in won]) if spoken else None,
            acting=acting,
            finished=finished,
            waiting=waiting,
        )

    def traces(self, seeds: list[int], steps: int = 20) -> list[list[Any]]:
        """What new copies see and earn, when they play these seeds at random side by side."""
        self.drop_copies()
        self.pool += [Episode(self.recipe()) for _ in seeds]
        traces: list[list[Any]] = [[] for _ in seeds]
        for time in range(steps):
            for episode, seed, trace in zip(self.pool, seeds, traces, strict=True):
                with seeded_globals(steps * seed + time):
                    if not time:
                        episode.start(self.spaces, seed)
                    elif episode.present:
                        dice = np.random.default_rng([seed, time])
                        actions = random_actions(self, episode.now, dice)
                        trace.append(episode.step(*self.spaces.native(actions[None])))
                trace.append(episode.now.tobytes())
        return traces

    def needs_to_be_alone(self) -> bool:
        """Whether episodes play otherwise beside others, as they do on one shared simulator."""
        seeds = list(range(8))
        alone = [self.traces([seed])[0] for seed in seeds]
        try:
            return self.traces(seeds) != alone
        except Exception:  # Alone they raised nothing, so it is the company that they can't bear.
            return True
        finally:
            self.drop_copies()

    def render(self) -> Any:
        return self.episodes[0].env.render()


def _unpickled(arguments: bytes) -> Adapter:
    return Adapter(*pickle.loads(arguments))


class EnvironmentTranslator(TaskTranslator):
    """For `tinyiborm.policy`. It remembers the last observations, in order to show behaviour."""

    now: Array

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        spaces = self.gate.adapter.spaces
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
        spaces = self.gate.adapter.spaces
        return spaces.dialect.native(spaces.native(actions)[0], self.present)
