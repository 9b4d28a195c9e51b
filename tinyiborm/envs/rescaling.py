"""Takes the units out of a task, so that one set of defaults serves any."""

from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.envs.protocol import Observation, Rollout, random_actions
from tinyiborm.envs.wrappers import Wrapper

SAMPLE_STEPS, SAMPLE_EPISODES = 2000, 16  # of the random play that measures the features


class Rescaled(Wrapper):
    """Centres and scales each feature, and divides rewards by the largest that learning has met."""

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self.scales: Arrays = {}  # for `own` and `behaviour`: each feature's (centre, spread)
        self.largest_reward: float | None = None  # None leaves rewards as they are

    def measure(self) -> None:
        """Play a little at random, to see where each feature lies."""
        rng, seen = np.random.default_rng(0), []

        def look_and_act(task: Any) -> Array:
            seen.append(task.observe())
            return random_actions(task, seen[-1].own, rng)

        self.largest_reward = 0.0
        while (left := SAMPLE_STEPS - sum(len(own) for own, _ in seen)) > 0:
            self.inner.reset(rng, SAMPLE_EPISODES)
            for _, step in Rollout(self.inner, SAMPLE_EPISODES, left).play(look_and_act):
                self.rescale_rewards(step.rewards)
        for name, parts in zip(Observation._fields, zip(*seen, strict=True), strict=True):
            if (values := np.concatenate(parts)).size:
                self.scales[name] = _scales(values.reshape(-1, values.shape[-1]))
        if self.masked:
            self.scales["own"][:, : self.actions] = [[0], [1]]

    def observe(self) -> Observation:
        parts = self.inner.observe()._asdict()
        for name, (centre, spread) in self.scales.items():
            parts[name] = (parts[name] - centre) / spread
        return Observation(**parts)

    def rescale_rewards(self, rewards: Array) -> Array:
        """`Rollout` calls this for learning alone, so that scores stay in the task's units."""
        if self.largest_reward is None:
            return rewards
        self.largest_reward = max(self.largest_reward, float(np.abs(rewards).max()))
        return rewards / (self.largest_reward or 1)

    def state(self) -> Arrays:
        kept = {} if self.largest_reward is None else {"reward": np.array(self.largest_reward)}
        return super().state() | {f"task/{name}": v for name, v in (self.scales | kept).items()}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self.scales = {n: arrays[f"task/{n}"] for n in Observation._fields if f"task/{n}" in arrays}
        self.largest_reward = float(arrays["task/reward"]) if "task/reward" in arrays else None


def _scales(rows: Array) -> Array:
    """(samples, features) -> (2, features). A feature that never moved is taken as typical."""
    spread = rows.std(0, dtype=np.float64)
    moved = np.ptp(rows, axis=0) > 0
    spread[~moved] = np.median(spread[moved]) if moved.any() else 1
    return np.array([rows.mean(0, dtype=np.float64), spread], np.float32)
