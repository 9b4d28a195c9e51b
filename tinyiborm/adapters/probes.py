"""Finds out properties of a user's task or environment by playing it at random."""

from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.returns import random_play

OPPOSED = -0.4  # Two agents compete if their rewards have a correlation below this.


def competes(task: Any) -> bool:
    """Whether one agent tends to lose reward when another agent gains reward.

    True is evidence that the agents compete. False doesn't show that they are a team, because
    competitors with sparse rewards may go unnoticed.
    """
    # We compare different episodes at the same time step. That removes any part of the reward that
    # depends only on time.
    differences: list[Array] = []
    earlier: list[Array] = []  # for each step, the rewards of an earlier episode
    while sum(map(len, differences)) < 2000:
        steps = random_play(task, seed=len(differences), budget=8000)
        rewards = [step.rewards for _, step in steps]
        for time, rewards_now in enumerate(rewards):
            differences.append(np.diff(np.vstack([*earlier[time : time + 1], rewards_now]), axis=0))
        earlier = [rewards_now[-1] for rewards_now in rewards]
    covariance = np.cov(np.concatenate(differences).T)
    deviation = np.sqrt(covariance.diagonal())
    return bool((covariance < OPPOSED * np.outer(deviation, deviation)).any())


def repeats(checker: Any) -> bool:
    """Whether the same seeds give the same episodes, whatever was played before them."""

    def step_hashes(seed: int) -> list[int]:
        # Only seed 0 plays past the first steps.
        steps = random_play(checker, seed, 8 if seed else 800)
        return [hash(seen.own.tobytes() + step.rewards.tobytes()) for seen, step in steps]

    first = {seed: step_hashes(seed) for seed in range(16)}
    if checker.adapter:  # New copies reveal any randomness in the constructor.
        checker.adapter.drop_copies()
    return first == {seed: step_hashes(seed) for seed in reversed(first)}


def truncation(task: Any, longest: int) -> int | None:
    """The step at which a task truncates its episodes, or None if that is after step `longest`."""
    for time, (_, step) in enumerate(random_play(task, seed=0, budget=8 * longest), start=1):
        if step.truncated.all():
            return time
    return None
