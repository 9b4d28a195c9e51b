"""Plays episodes, and turns their steps into transitions to learn from."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.envs.protocol.task import Observation, Policy, Step, Task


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

    def play(self, policy: Policy) -> Iterator[tuple[Array, Step]]:
        while len(self.live) and self.budget > 0:
            actions = policy(self.task)
            step = self.task.step(actions)
            if not self.returns.size:
                self.returns = np.zeros(step.rewards.shape)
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
        for actions, step in self.play(lambda _: act(seen)):  # noqa: B023 (the latest is meant)
            after, rewards = self.task.observe(), step.rewards.astype(np.float32)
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
            seen = after if running.all() else Observation(*(part[running] for part in after))

    def transitions(
        self, act: Callable[[Observation], Array], team_reward: bool = False
    ) -> Iterator[Arrays]:
        """For each step, a batch with a row for each learner of each running episode."""
        return map(by_learner, self.joint_transitions(act, team_reward))

    def scores(self) -> dict[str, float]:
        """NaN if the budget ran out: the episodes that had ended by then are no fair sample."""
        scores = ({"success": self.success.mean()} if self.winnable else {}) | {
            "mean_return": self.returns.mean(),
            "worst_return": self.returns.min(axis=1).mean(),
            "mean_steps": self.steps.mean(),
        }
        return dict.fromkeys(scores, math.nan) if len(self.live) else scores
