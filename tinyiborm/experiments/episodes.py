"""Plays a policy on navigation test tasks, and scores or records the episodes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.envs.layouts import MAX_AGENTS, MIN_AGENTS, random_layouts, read_layouts
from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.protocol import Policy, Rollout, Step
from tinyiborm.envs.scripted import SCRIPTED, optimal, rank
from tinyiborm.envs.twists import navigation
from tinyiborm.experiments.statistics import wilson_interval
from tinyiborm.methods.base import EVALUATION, TaskMethod, checked
from tinyiborm.methods.iborm_set import IbormSet

TEST_TASKS = 2000
Episode = dict[str, Any]  # one line of a trace file


@dataclass
class Trial:
    """A navigation policy with the tasks that it is to be tried on."""

    policy: Policy
    task: Navigation
    layouts: Array
    seed: int

    def rollouts(self) -> Iterator[Rollout]:
        size = max(1, min(500, 20_000 // self.task.agents**2))  # bounds the memory
        for start in range(0, len(self.layouts), size):
            layouts = self.layouts[start : start + size]
            self.task.load(layouts, np.random.default_rng([self.seed, EVALUATION, 1 + start]))
            yield Rollout(self.task, len(layouts))

    def play(self, policy: Policy, trace: BinaryIO | None = None) -> tuple[Array, ...]:
        """Each episode's success, steps and mean return."""
        parts = []
        for rollout in self.rollouts():
            episodes = new_episodes(self.task) if trace else []
            steps = np.zeros(len(rollout.live), int)
            for _, step in rollout.play(policy):
                steps[rollout.live] = self.task.steps_taken()
                for row, number in enumerate(rollout.live if trace else ()):
                    add_step(episodes[number], self.task, step, row)
            if trace:
                trace.writelines(json.dumps(episode).encode() + b"\n" for episode in episodes)
            parts.append((rollout.success, steps, rollout.returns.mean(1)))
        return tuple(np.concatenate(column) for column in zip(*parts, strict=True))

    def scores(self, trace: BinaryIO | None = None) -> dict[str, Any]:
        best = self.play(optimal)

        def score(success: Array, steps: Array, returns: Array) -> dict[str, Any]:
            ratio = float(steps[success].sum() / best[1][success].sum()) if success.any() else None
            return {
                "episodes": len(success),
                "success_rate": float(success.mean()),
                "success_interval": wilson_interval(int(success.sum()), len(success)),
                "mean_steps": float(steps.mean()),
                "steps_over_optimal": ratio,
                "mean_return": float(returns.mean()),
            }

        baselines = {"rank": score(*self.play(rank)), "optimal": score(*best)}
        scores = score(*self.play(self.policy, trace))
        return {"agents": self.task.agents} | scores | {"baselines": baselines}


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


def make_trial(
    player: TaskMethod | str,
    episodes: int | None,
    seed: int,
    agents: int | None = None,
    tasks: str | Path | None = None,
    strangers: bool | None = None,
    distractors: int | None = None,
) -> Trial:
    """`player` is a trained method or a scripted policy's name. None means: as it was trained."""
    layouts = None if tasks is None else read_layouts(tasks)
    if layouts is not None:
        if episodes is not None:
            raise UserError("--tasks plays every task of the file once: leave out --episodes")
        if agents not in (None, layouts.shape[2]):
            raise UserError(f"--agents is {agents}, but {tasks} has {layouts.shape[2]} agents")
        agents = layouts.shape[2]
    trained: dict[str, Any] = {"agents": 3, "strangers": False, "distractors": 0}
    given: dict[str, Any] = {"agents": agents, "strangers": strangers, "distractors": distractors}
    if isinstance(player, IbormSet):
        trained["agents"] = 7  # the paper's hardest
    elif not isinstance(player, str):
        trained = {name: getattr(player.config, name) for name in trained}
        for name in ("agents", "distractors"):
            if given[name] not in (None, trained[name]):
                raise UserError(
                    f"the run was trained for {trained[name]} {name}, not {given[name]}"
                )
    options = trained | {name: value for name, value in given.items() if value is not None}
    checked("agents", options["agents"], int, MIN_AGENTS, MAX_AGENTS)
    checked("distractors", options["distractors"], int, 0, 64)
    if layouts is None:
        rng = np.random.default_rng([seed, EVALUATION])
        layouts = random_layouts(rng, episodes or TEST_TASKS, options["agents"])
    if isinstance(player, str):
        return Trial(SCRIPTED[player], navigation(**options), layouts, seed)
    task = navigation(**options, authors_view=player.authors_view)
    return Trial(player.policy, task, layouts, seed)
