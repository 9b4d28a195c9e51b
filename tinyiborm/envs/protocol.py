"""How a method meets a task. E episodes run side by side; each has L learners with J teammates."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from tinyiborm.common import Array, Arrays


class Observation(NamedTuple):
    own: Array  # (E, L, features) float32
    behaviour: Array  # (E, L, J, features) float32: what shows each teammate's last action


class Step(NamedTuple):
    rewards: Array  # (E, L)
    teammate_actions: Array  # (E, L, J), in the order of `behaviour`
    terminated: Array  # (E,) nothing follows
    truncated: Array  # (E,) cut off by a time limit: a learner still bootstraps
    success: Array | None = None  # (E,), for a task that can be won


class Task(Protocol):
    actions: int  # how many there are to choose from

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        """Start new episodes. Take all randomness from `rng`, so that runs resume exactly."""

    def observe(self) -> Observation: ...

    def step(self, actions: Array) -> Step:
        """Apply (E, L) actions."""

    def keep(self, running: Array) -> None:
        """Drop the episodes that have ended: those where the (E,) mask is false."""


Policy = Callable[[Any], Array]  # the task -> (E, L) actions


def peek(task: Task) -> Observation:
    """One observation, to size networks by."""
    task.reset(np.random.default_rng(0), 1)
    return task.observe()


def stack(batches: list[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


class Rollout:
    """Plays the episodes of a freshly reset task to their ends, and keeps their scores."""

    def __init__(self, task: Task, episodes: int) -> None:
        self.task = task
        self.live = np.arange(episodes)  # the episodes still running
        self.steps = np.zeros(episodes, int)
        self.success = np.zeros(episodes, bool)
        self.winnable = False
        self.returns: Array = np.zeros((episodes, 0))  # (E, L), once a step has shown L

    def play(self, policy: Policy) -> Iterator[tuple[Array, Step]]:
        while len(self.live):
            actions = policy(self.task)
            step = self.task.step(actions)
            if not self.returns.size:
                self.returns = np.zeros(step.rewards.shape)
            self.returns[self.live] += step.rewards
            self.steps[self.live] += 1
            if step.success is not None:
                self.success[self.live], self.winnable = step.success, True
            yield actions, step
            running = ~(step.terminated | step.truncated)
            if not running.all():
                self.task.keep(running)
                self.live = self.live[running]

    def finish(self, policy: Policy) -> "Rollout":
        for _ in self.play(policy):
            pass
        return self

    def transitions(self, act: Callable[[Observation], Array]) -> Iterator[Arrays]:
        """For each step, a batch with a row for each learner of each running episode."""
        seen = self.task.observe()
        for actions, step in self.play(lambda _: act(seen)):  # noqa: B023 (the latest is meant)
            after, learners = self.task.observe(), actions.shape[1]
            batch = {
                "own": seen.own,
                "action": actions,
                "reward": step.rewards.astype(np.float32),
                "continues": (~step.terminated[:, None]).astype(np.float32).repeat(learners, 1),
                "next_own": after.own,
                "next_behaviour": after.behaviour,
                "teammate_actions": step.teammate_actions,
            }
            rows = len(actions) * learners
            yield {name: part.reshape(rows, *part.shape[2:]) for name, part in batch.items()}
            running = ~(step.terminated | step.truncated)
            seen = Observation(after.own[running], after.behaviour[running])

    def streams(self) -> Array:
        """For each row of the latest batch, a number that its learner keeps all episode."""
        learners = self.returns.shape[1]
        return (self.live[:, None] * learners + np.arange(learners)).ravel()

    def scores(self) -> dict[str, float]:
        return ({"success": self.success.mean()} if self.winnable else {}) | {
            "mean_return": self.returns.mean(),
            "worst_return": self.returns.min(axis=1).mean(),
            "mean_steps": self.steps.mean(),
        }
