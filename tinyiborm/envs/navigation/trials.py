"""Plays a policy on navigation test tasks, and scores or records the episodes."""

import json
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from tinyiborm.common import EVALUATION, Array
from tinyiborm.common.intervals import wilson_interval
from tinyiborm.envs.kind import Watch
from tinyiborm.envs.navigation.rules import Navigation
from tinyiborm.envs.navigation.scripted import optimal, rank
from tinyiborm.envs.protocol import Policy, Rollout, Step

TEST_TASKS = 2000
Episode = dict[str, Any]  # one line of a trace file


@dataclass
class Trial:
    """A navigation policy with the tasks that it is to be tried on."""

    policy: Policy
    task: Navigation
    layouts: Array
    seed: int

    def start(self, first: int, count: int) -> Rollout:
        layouts = self.layouts[first : first + count]
        self.task.load(layouts, np.random.default_rng([self.seed, EVALUATION, 1 + first]))
        return Rollout(self.task, len(layouts))

    def play(self, rollout: Rollout, policy: Policy, trace: BinaryIO | None = None) -> Array:
        """Each episode's success, steps and mean return, as three rows."""
        episodes = new_episodes(self.task) if trace else []
        steps = np.zeros(len(rollout.live), int)
        for _, step in rollout.play(policy):
            steps[rollout.live] = self.task.steps_taken()
            for row, number in enumerate(rollout.live if trace else ()):
                add_step(episodes[number], self.task, step, row)
        if trace:
            trace.writelines(json.dumps(episode).encode() + b"\n" for episode in episodes)
        return np.array([rollout.success, steps, rollout.returns.mean(1)])

    def scores(self, trace: BinaryIO | None = None, watch: Watch | None = None) -> dict[str, Any]:
        size = max(1, min(500, 20_000 // self.task.agents**2))  # bounds the memory
        players, parts = ((self.policy, trace), (rank, None), (optimal, None)), []
        for first in range(0, len(self.layouts), size):
            parts.append([self.play(self.start(first, size), *player) for player in players])
            if watch:
                watch(first + size, len(self.layouts), "episodes")
        ours, by_rank, best = np.concatenate(parts, -1)
        baselines = {"rank": _scores(by_rank, best), "optimal": _scores(best, best)}
        return {"agents": self.task.agents} | _scores(ours, best) | {"baselines": baselines}


def _scores(played: Array, best: Array) -> dict[str, Any]:
    success, steps, returns = played
    return {
        "episodes": len(success),
        "success_rate": float(success.mean()),
        "success_interval": wilson_interval(int(success.sum()), len(success)),
        "mean_steps": float(steps.mean()),
        "steps_over_optimal": float(steps @ success / (best[1] @ success))
        if success.any()
        else None,
        "mean_return": float(returns.mean()),
    }


def new_episodes(task: Navigation) -> list[Episode]:
    starts = zip(
        task.positions.tolist(), task.targets.tolist(), task.learners.tolist(), strict=True
    )
    return [
        {"agents": agents, "targets": targets, "outcome": None, "steps": []}
        | ({"learner": learners[0]} if len(learners) == 1 else {})
        for agents, targets, learners in starts
    ]


def add_step(episode: Episode, task: Navigation, step: Step, row: int) -> None:
    now = {"actions": task.picks, "positions": task.positions, "rewards": step.rewards}
    episode["steps"].append({name: values[row].tolist() for name, values in now.items()})
    if step.terminated[row]:
        episode["outcome"] = (
            "success" if step.success is not None and step.success[row] else "collision"
        )
    elif step.truncated[row]:
        episode["outcome"] = "timeout"
