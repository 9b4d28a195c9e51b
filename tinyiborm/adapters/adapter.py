"""Runs parallel copies of a Gymnasium or PettingZoo environment as one batched `Task`."""

import pickle
import weakref
from collections.abc import Callable
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from tinyiborm.adapters import copies
from tinyiborm.adapters.apis import ParallelApi, SingleAgentApi, TupleApi
from tinyiborm.adapters.copies import Original, declared, seeded_globals
from tinyiborm.adapters.episode import Episode
from tinyiborm.adapters.spaces import Spaces
from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_extra
from tinyiborm.envs.protocol import Observation, Step, random_actions

# These are the usual names of the attribute that holds an environment's time limit.
STEP_LIMITS = "max_episode_steps", "_max_episode_steps", "max_steps"


class Options(NamedTuple):
    """The settings that say how to interpret an environment."""

    needs: str  # whether the method needs discrete actions or continuous actions
    masks: bool  # whether to obey action masks
    agents: int | None  # how many agents Tuple spaces stand for, if the user has said so
    tuples_are_teams: bool  # This option and the next three are explained in `OutsideKind`.
    calls_action_masks: bool
    checks_wrappers: bool
    remembers_waits: bool


def _close(episodes: list[Episode]) -> None:
    while episodes:
        episodes.pop().env.close()


def has_tuple_actions(env: Any) -> bool:
    return isinstance(env.action_space, import_extra("gymnasium", "gym").spaces.Tuple)


def _rewards_each_entry(episode: Episode, options: Options) -> bool:
    """Whether a first step gives a reward for each entry of the Tuple spaces."""
    with suppress(UserError):  # The environment can't be played as a team at all.
        episode.start(spaces := _spaces(episode, TupleApi(episode.env), options), 0)
        actions = random_actions(spaces, episode.now, np.random.default_rng(0))
        reward = episode.play(*spaces.to_env(actions[None]))[1]
        return np.shape(np.array(reward, object))[:1] == (len(spaces.agents),)
    return False


def _choose_api(episode: Episode, options: Options) -> ParallelApi:
    """Decide which multi-agent API the environment uses.

    Tuple spaces are ambiguous. They may have an entry for each agent, or an entry for each part of
    a single agent's observation and action.
    """
    env, gym = episode.env, import_extra("gymnasium", "gym").spaces
    if not has_tuple_actions(env):
        return ParallelApi(env) if hasattr(env, "possible_agents") else SingleAgentApi(env)
    entries, has_tuples = len(env.action_space), isinstance(env.observation_space, gym.Tuple)
    can_be_a_team = has_tuples and len(env.observation_space) == entries
    agents = options.agents or next(iter(declared(env, "n_agents")), None)
    if can_be_a_team and (
        options.tuples_are_teams
        or agents == entries
        or (not agents and _rewards_each_entry(episode, options))
    ):
        return TupleApi(env)
    if agents == 1 or not (agents or has_tuples):
        return SingleAgentApi(env)
    as_one = "--agents 1 if they are the parts of one agent's observation and action"
    if agents:
        raise UserError(
            f"{agents} agents need Tuple spaces with {agents} entries, and the task has "
            f"{env.observation_space} and {env.action_space}. Give {as_one}"
        )
    as_team = f"--agents {entries} if each entry is an agent's, or " * can_be_a_team
    raise UserError(f"the task doesn't say what its Tuple spaces mean: add {as_team}{as_one}")


def _spaces(episode: Episode, api: ParallelApi, options: Options) -> Spaces:
    spaces = Spaces(api, options.needs, options.masks, *episode.reset(0))
    has_method = (
        episode.action_masks and isinstance(api, SingleAgentApi) and options.calls_action_masks
    )
    if has_method and spaces.obeys_masks and not spaces.gives_masks:
        spaces.masked = spaces.masks_by_method = True
    return spaces


def _own_limit(env: Any, api: ParallelApi) -> int | None:
    """The environment's own time limit in steps, or None if it declares no limit.

    PettingZoo's `max_cycles` counts cycles, in each of which every agent moves once.
    """
    round_steps = len(api.agents) if api.takes_turns else 1
    units = dict.fromkeys(STEP_LIMITS, 1) | {"max_cycles": round_steps}
    limits = ((n, steps) for name, steps in units.items() for n in declared(env, name))
    return min((n * steps for n, steps in limits if type(n) is int and n > 0), default=None)


class Adapter:
    """A `Task` made of copies of one environment, with one copy for each parallel episode.

    Its discrete actions count from 0, and its continuous actions lie in [-1, 1].
    """

    def __init__(
        self,
        factory: Callable[[], Any],
        first: Any,
        options: Options,
        original: Original | None = None,
    ) -> None:
        self.factory, self.arguments = factory, (factory, None, options)
        self.original, self.copied = original, original and original.digest()
        self.pool = [episode := Episode(factory() if first is None else first)]
        weakref.finalize(self, _close, self.pool)  # This closes the copies if nobody calls `close`.
        if options.checks_wrappers:
            copies.refuse_unfit_wrappers(episode.env)
        with seeded_globals(0):
            api = _choose_api(episode, options)
            self.spaces = _spaces(episode, api, options)
        self.actions, self.masked = self.spaces.actions, self.spaces.masked
        self.continuous, self.agent_names = self.spaces.continuous, self.spaces.agents
        self.own_limit = _own_limit(episode.env, api)
        api.remembers_waits = options.remembers_waits and api.takes_turns

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the factory, so that a worker process makes its own environments.

        cloudpickle is used because the factory may be a lambda.
        """
        return _unpickled, (import_extra("cloudpickle", "gym").dumps(self.arguments),)

    def close(self) -> None:
        _close(self.pool)

    drop_copies = close  # The next `reset` makes new copies.

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        if self.original and (digest := self.original.digest()) != self.copied:
            self.drop_copies()
            self.copied = digest
        self.pool += [Episode(self.factory()) for _ in range(episodes - len(self.pool))]
        self.episodes = self.pool[:episodes]
        self.restart(rng, np.ones(episodes, bool))

    def restart(self, rng: np.random.Generator, ended: Array) -> None:
        seeds = rng.integers(2**31, size=ended.sum()).tolist()  # Every generator accepts 31 bits.
        # This seeds the global generators. It grows by 1 at each step.
        self.seed = seeds[0] + 2**30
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
            outcomes = np.array(list(map(Episode.step, self.episodes, self.spaces.to_env(actions))))
        rewards = outcomes[..., 0]
        acting, finished, waiting = outcomes[..., 1:].transpose(2, 0, 1) > 0
        over = np.array([not each.present for each in self.episodes])
        taken = np.full(acting.shape, -1) if self.continuous else np.where(acting, actions, -1)
        won = [each.won.values() for each in self.episodes]
        reports_success = any(success is not None for each in won for success in each)
        return Step(
            rewards=rewards,
            teammate_actions=taken[:, self.spaces.teammates],
            terminated=over & finished.all(1),
            truncated=over & ~finished.all(1),
            success=np.array([all(each) for each in won]) if reports_success else None,
            acting=acting,
            finished=finished,
            waiting=waiting,
        )

    def traces(self, seeds: list[int], steps: int = 20) -> list[list[Any]]:
        """Play a new copy at random for each seed, in parallel, and record what happens."""
        self.drop_copies()
        self.pool += [Episode(self.factory()) for _ in seeds]
        traces: list[list[Any]] = [[] for _ in seeds]
        for time in range(steps):
            for episode, seed, trace in zip(self.pool, seeds, traces, strict=True):
                with seeded_globals(steps * seed + time):
                    if not time:
                        episode.start(self.spaces, seed)
                    elif episode.present:
                        rng = np.random.default_rng([seed, time])
                        actions = random_actions(self, episode.now, rng)
                        trace.append(episode.step(*self.spaces.to_env(actions[None])))
                trace.append(episode.now.tobytes())
        return traces

    def copies_interfere(self) -> bool:
        """Whether copies behave differently in parallel, as they do if they share a simulator."""
        seeds = list(range(8))
        alone = [self.traces([seed])[0] for seed in seeds]
        try:
            return self.traces(seeds) != alone
        # Each copy ran without error by itself, so the copies must share a resource.
        except Exception:
            return True
        finally:
            self.drop_copies()

    def render(self) -> Any:
        return self.episodes[0].env.render()


def _unpickled(arguments: bytes) -> Adapter:
    return Adapter(*pickle.loads(arguments))
