"""What a little random play can find out about an outside task."""

from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.returns import random_play

OPPOSED = -0.4  # Two agents compete if their rewards have a correlation below this.


def competes(task: Any) -> bool:
    """Whether one agent tends to lose on the steps on which another gains.

    That can show rivals, but never a team: rivals whose rewards are sparse look like one.
    """
    # Differences between episodes at the same step leave out what depends on time alone.
    gains: list[Array] = []
    earlier: list[Array] = []  # for each step, the rewards of an earlier episode
    while sum(map(len, gains)) < 2000:
        steps = random_play(task, seed=len(gains), budget=8000)
        rewards = [step.rewards for _, step in steps]
        for time, rewards_now in enumerate(rewards):
            gains.append(np.diff(np.vstack([*earlier[time : time + 1], rewards_now]), axis=0))
        earlier = [rewards_now[-1] for rewards_now in rewards]
    covariance = np.cov(np.concatenate(gains).T)
    deviation = np.sqrt(covariance.diagonal())
    return bool((covariance < OPPOSED * np.outer(deviation, deviation)).any())


def repeats(checker: Any) -> bool:
    """Whether the same seeds give the same episodes, whatever was played before them."""

    def played(seed: int) -> list[int]:
        steps = random_play(checker, seed, 8 if seed else 800)  # Most show only their starts.
        return [hash(seen.own.tobytes() + step.rewards.tobytes()) for seen, step in steps]

    first = {seed: played(seed) for seed in range(16)}
    if checker.adapter:  # New copies show what a constructor draws at random.
        checker.adapter.drop_copies()
    return first == {seed: played(seed) for seed in reversed(first)}


def truncation(task: Any, longest: int) -> int | None:
    """The step at which a task cuts its episodes off, if it does so within `longest` steps."""
    for time, (_, step) in enumerate(random_play(task, seed=0, budget=8 * longest), start=1):
        if step.truncated.all():
            return time
    return None
