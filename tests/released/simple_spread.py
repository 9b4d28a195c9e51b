"""IBORM on a task that tinyiborm knows nothing about: simple_spread_v3 from mpe2.

Needs the `pettingzoo` extra. It trains three seeds, and prints each beside random play.
"""

import os
import tempfile

import numpy as np
from mpe2.simple_spread import simple_spread  # simple_spread_v3; mpe2 1.2 calls it v4

import tinyiborm
from tinyiborm import Observation, Step
from tinyiborm.envs.protocol import Rollout

TEAMMATES = np.array([[1, 2], [0, 2], [0, 1]])


class SimpleSpread:
    """Three agents push themselves about to cover three landmarks. Follows `tinyiborm.Task`."""

    actions = 5

    def __init__(self) -> None:
        self.pool: list = []

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.pool += [simple_spread.parallel_env() for _ in range(episodes - len(self.pool))]
        self.envs = self.pool[:episodes]
        starts = [env.reset(seed=int(rng.integers(2**31)))[0] for env in self.envs]
        self.now = self.before = by_agent(starts)

    def observe(self) -> Observation:
        # A push shows in the velocity a step before it shows in the position, so a teammate's
        # behaviour is its velocity now and a step ago: the first two numbers of its observation.
        velocities = np.concatenate([self.now[..., :2], self.before[..., :2]], -1)
        return Observation(own=self.now, behaviour=velocities[:, TEAMMATES])

    def step(self, actions: np.ndarray) -> Step:
        pairs = zip(self.envs, actions.tolist(), strict=True)
        results = [env.step(dict(zip(env.agents, row, strict=True))) for env, row in pairs]
        seen, rewards, terminated, truncated = (by_agent([r[i] for r in results]) for i in range(4))
        self.before, self.now = self.now, seen
        return Step(rewards, actions[:, TEAMMATES], terminated.all(1), truncated.all(1))

    def keep(self, running: np.ndarray) -> None:
        self.envs = [env for env, kept in zip(self.envs, running, strict=True) if kept]
        self.now, self.before = self.now[running], self.before[running]


def by_agent(dictionaries: list[dict]) -> np.ndarray:
    return np.array([list(dictionary.values()) for dictionary in dictionaries])


if __name__ == "__main__":
    episodes, tests = (20, 5) if os.getenv("QUICK") else (1500, 200)
    settings = {"gamma": 0.9, "learning_rate": 0.002, "replay_size": 30_000, "batch_size": 128}
    settings |= {"hidden1": 64, "hidden2": 64, "episodes": episodes, "update_every": 5}
    task, rng = SimpleSpread(), np.random.default_rng(0)
    task.reset(rng, tests)
    returns = Rollout(task, tests).finish(lambda t: rng.integers(5, size=(len(t.envs), 3))).returns
    print(f"random play: mean return {returns.mean():.1f}")
    for seed in range(3):
        with tempfile.TemporaryDirectory() as out:
            tinyiborm.train("iborm", out, task=task, seed=seed, **settings)
            scores = tinyiborm.evaluate(out, task=task, episodes=tests)
        low, high = scores["return_interval"]
        print(
            f"iborm, seed {seed}: mean return {scores['mean_return']:.1f} ({low:.1f} to {high:.1f})"
        )
