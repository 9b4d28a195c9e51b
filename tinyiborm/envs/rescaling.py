"""Takes the units out of a task, so that one set of defaults serves any."""

from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.envs.protocol import Observation, peek
from tinyiborm.envs.returns import random_play
from tinyiborm.envs.wrappers import Wrapper

FAR = 5  # Beyond this many deviations from its centre, a feature grows only as a logarithm.


class Rescaled(Wrapper):
    """Centres and scales each feature, and divides rewards by the largest that learning has met."""

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self.scales: Arrays = {}  # for `own` and `behaviour`: each feature's (centre, spread)
        self.largest_reward: float | None = None  # Runs from before format 3 have none.

    def measure(self) -> None:
        """Play a little at random, to see where each feature lies."""
        size = sum(part.size for part in peek(self.inner))
        steps = np.clip(2_000_000 // size, 128, 1000)  # Large observations would fill the memory.
        self.largest_reward, seen, acting = 0.0, list[Observation](), list[Array]()
        while (left := steps - sum(map(len, acting))) > 0:
            for observation, step in random_play(self.inner, seed=len(seen), budget=left):
                self.rescale_rewards(step.rewards)
                everyone = np.ones(step.rewards.shape, bool)
                seen.append(observation)
                acting.append(everyone if step.acting is None else step.acting)
        for name, parts in zip(Observation._fields, zip(*seen, strict=True), strict=True):
            if (values := np.concatenate(parts)).size:
                self.scales[name] = _scales(values, np.concatenate(acting))
        if self.masked:
            self.scales["own"][:, : self.actions] = [[0], [1]]

    def observe(self) -> Observation:
        parts = self.inner.observe()._asdict()
        for name, (centre, spread) in self.scales.items():
            x = parts[name] = (parts[name] - centre) / spread
            # A trained policy goes where random play never did. That must not swamp the network.
            if self.largest_reward is not None and (far := np.abs(x) > FAR).any():
                x[far] = np.sign(x[far]) * (FAR + np.log1p(np.abs(x[far]) - FAR))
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


def _scales(values: Array, acting: Array) -> Array:
    """(steps, L, ..., features) -> each feature's centre and spread, which all learners share."""
    features = values.shape[-1]
    known = np.ma.array(values, dtype=np.float64)
    known[~acting] = np.ma.masked  # An absent learner's row is blank.
    still = np.ma.filled(known.ptp(0) == 0, True)
    moved = ~still.reshape(-1, features).all(0)
    known[:, still & moved] = np.ma.masked  # Zeros that pad a shorter observation don't count.
    rows = known.reshape(-1, features)
    spread = rows.std(0).data
    # A feature that has never changed, such as a flag for a rare event, is given a small spread,
    # so that it shows when it does change.
    constant = rows.ptp(0).data == 0
    spread[constant] = spread[~constant].min(initial=1)
    return np.array([rows.mean(0).data, spread], np.float32)
