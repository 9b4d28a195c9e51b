"""How a method meets a task: what a task is, and how its episodes are played.

A task runs E episodes side by side. Each has L learners, and each learner J teammates.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from tinyiborm.common import Array, Arrays


class Observation(NamedTuple):
    own: Array  # (E, L, features) float32
    behaviour: Array  # (E, L, J, features) float32: what shows each teammate's last action

    def of(self, episodes: Array) -> "Observation":
        """The part that belongs to the episodes where this (E,) mask is true."""
        return Observation(self.own[episodes], self.behaviour[episodes])


class Step(NamedTuple):
    rewards: Array  # (E, L)
    teammate_actions: Array  # (E, L, J), in the order of `behaviour`; -1 for one that didn't act
    terminated: Array  # (E,) nothing follows
    truncated: Array  # (E,) cut off by a time limit: a learner still bootstraps
    success: Array | None = None  # (E,), for a task that can be won
    acting: Array | None = None  # (E, L) who took part in this step, if learners come and go
    finished: Array | None = None  # (E, L) for whom nothing follows, though the episode may go on
    seats: Array | None = None  # (E,) which agent is the learner, if partners play the others


class Task(Protocol):
    """A task may also set `masked = True`. Each `own` then begins with a 1 for each action that
    is allowed, and a 0 for each that isn't."""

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


def masked(task: Task, own: Array, values: Array) -> Array:
    """(..., actions) values, with those of forbidden actions too low ever to be chosen."""
    if not getattr(task, "masked", False):
        return values
    return values + 1e30 * (own[..., : task.actions] - 1)


def random_actions(task: Task, own: Array, rng: np.random.Generator) -> Array:
    """For each learner, any action that is allowed."""
    shape = *own.shape[:-1], task.actions
    if getattr(task, "continuous", False):
        return rng.uniform(-1, 1, shape).astype(np.float32)
    return masked(task, own, rng.random(shape)).argmax(-1)


def stack(batches: list[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def by_learner(joint: Arrays) -> Arrays:
    """(E, L, ...) columns -> a row for each learner that took part."""
    if "acting" in joint:
        return {name: part[joint["acting"]] for name, part in joint.items() if name != "acting"}
    rows = joint["reward"].size
    return {name: part.reshape(rows, *part.shape[2:]) for name, part in joint.items()}


class Rollout:
    """Plays the episodes of a freshly reset task to their ends, and keeps their scores.

    It stops early once they have taken `budget` steps in all.
    """

    def __init__(self, task: Task, episodes: int, budget: float = math.inf) -> None:
        self.task, self.budget = task, budget
        self.live = np.arange(episodes)  # the episodes still running
        self.steps = np.zeros(episodes, int)
        self.success = np.zeros(episodes, bool)
        self.winnable = False
        self.returns: Array = np.zeros((episodes, 0))  # (E, L), once a step has shown L
        self.seats: Array | None = None

    def play(self, policy: Policy) -> Iterator[tuple[Array, Step]]:
        while len(self.live) and self.budget > 0:
            actions = policy(self.task)
            step = self.task.step(actions)
            if not self.returns.size:
                self.returns, self.seats = np.zeros(step.rewards.shape), step.seats
            self.returns[self.live] += step.rewards
            self.steps[self.live] += 1
            self.budget -= len(self.live)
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

    def joint_transitions(
        self, act: Callable[[Observation], Array], team_reward: bool = False
    ) -> Iterator[Arrays]:
        """For each step, (E, L, ...) columns. A learner keeps its `stream` number all episode."""
        seen = self.task.observe()
        learners = seen.own.shape[1]
        streams = np.arange(len(self.live) * learners).reshape(-1, learners)
        # Scores stay in the task's own units, but a rescaled task has others for learning.
        for_learning = getattr(self.task, "rescale_rewards", lambda rewards: rewards)
        for actions, step in self.play(lambda _: act(seen)):  # noqa: B023 (the latest is meant)
            after, rewards = self.task.observe(), for_learning(step.rewards).astype(np.float32)
            if team_reward:
                rewards[:] = rewards.sum(1, keepdims=True)
            continues = (~step.terminated[:, None]).astype(np.float32).repeat(learners, 1)
            if step.finished is not None:
                continues[step.finished] = 0
            yield {
                "own": seen.own,
                "behaviour": seen.behaviour,
                "action": actions,
                "reward": rewards,
                "continues": continues,
                "next_own": after.own,
                "next_behaviour": after.behaviour,
                "teammate_actions": step.teammate_actions,
                "stream": streams[self.live],
            } | ({} if step.acting is None else {"acting": step.acting})
            running = ~(step.terminated | step.truncated)
            seen = after if running.all() else after.of(running)

    def transitions(
        self, act: Callable[[Observation], Array], team_reward: bool = False
    ) -> Iterator[Arrays]:
        """For each step in which a learner acted, a batch with a row for each one that did."""
        batches = map(by_learner, self.joint_transitions(act, team_reward))
        return (batch for batch in batches if len(batch["reward"]))

    def own_returns(self) -> Array:
        """(E,): among partners, the return of the learner's seat."""
        return self.returns[np.arange(len(self.returns)), self.seats]

    def scores(self) -> dict[str, float]:
        """NaN if the budget ran out: the episodes that had ended by then are no fair sample."""
        scores = ({"success": self.success.mean()} if self.winnable else {}) | {
            "team_return": self.returns.sum(axis=1).mean(),
            "mean_return": self.returns.mean(),
            "worst_return": self.returns.min(axis=1).mean(),
            "mean_steps": self.steps.mean(),
        }
        if self.seats is not None:
            scores["own_return"] = self.own_returns().mean()
        return dict.fromkeys(scores, math.nan) if len(self.live) else scores
