"""Gymnasium's single-agent tasks behind our protocol: one learner, and no teammates."""

import warnings
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError, import_extra
from tinyiborm.envs.protocol import Observation, Step

DEFAULT_TIME_LIMIT = 1000  # for a task that has none: checkpoints fall between episodes


class GymTask:
    """Discrete actions count from 0. Continuous ones lie in [-1, 1], and are scaled here."""

    def __init__(self, name: str, continuous: bool) -> None:
        self.name, self.continuous = name, continuous
        self.pool = [self.make()]
        spaces = import_extra("gymnasium", "gym").spaces
        self.space = space = self.pool[0].action_space
        if continuous and not (isinstance(space, spaces.Box) and space.is_bounded()):
            raise UserError(f"this method needs bounded continuous actions; {name} has {space}")
        if not continuous and not isinstance(space, spaces.Discrete):
            raise UserError(f"this method needs discrete actions; {name} has continuous: {space}")
        self.actions = int(space.low.size if continuous else space.n)

    def make(self) -> Any:
        gym = import_extra("gymnasium", "gym")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # the error says it again
                env = gym.make(self.name, disable_env_checker=True)
        except (gym.error.Error, ImportError) as error:
            raise UserError(f"Gymnasium can't make {self.name}: {error}") from error
        if env.spec.max_episode_steps is None:
            env = gym.wrappers.TimeLimit(env, DEFAULT_TIME_LIMIT)
        flat = isinstance(env.observation_space, gym.spaces.Box)
        return env if flat else gym.wrappers.FlattenObservation(env)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.pool += [self.make() for _ in range(episodes - len(self.pool))]
        self.envs = self.pool[:episodes]
        starts = [env.reset(seed=int(rng.integers(2**63)))[0] for env in self.envs]
        self.seen = np.array(starts, np.float32)

    def observe(self) -> Observation:
        count = len(self.envs)
        return Observation(self.seen.reshape(count, 1, -1), np.zeros((count, 1, 0, 0), np.float32))

    def step(self, actions: Array) -> Step:
        space, count = self.space, len(self.envs)
        if self.continuous:
            share = (actions.reshape(count, *space.shape) + 1) / 2
            native = (space.low + share * (space.high - space.low)).astype(space.dtype)
        else:
            native = (actions[:, 0] + space.start).tolist()
        results = [env.step(action) for env, action in zip(self.envs, native, strict=True)]
        seen, rewards, terminated, truncated, _ = zip(*results, strict=True)
        self.seen = np.array(seen, np.float32)
        rewards_column = np.array(rewards, np.float64).reshape(count, 1)
        return Step(
            rewards_column, np.zeros((count, 1, 0), int), np.array(terminated), np.array(truncated)
        )

    def keep(self, running: Array) -> None:
        self.envs = [env for env, kept in zip(self.envs, running, strict=True) if kept]
        self.seen = self.seen[running]
