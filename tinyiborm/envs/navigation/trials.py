"""Evaluates a policy on navigation layouts, and can record the episodes."""

import json
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from tinyiborm.common import EVALUATION, Array, Watch
from tinyiborm.common.intervals import wilson_interval
from tinyiborm.envs.navigation.scripted import SCRIPTED
from tinyiborm.envs.navigation.task import Navigation
from tinyiborm.envs.partners import Partner, Seating
from tinyiborm.envs.players import Player
from tinyiborm.envs.protocol import Rollout, Step

Episode = dict[str, Any]  # one line of a trace file


def scripted(name: str, task: Navigation) -> Partner:
    return Partner(name, SCRIPTED[name]).as_player(task)


@dataclass
class Trial:
    """One evaluation: a player, a task, and the layouts from which the episodes start."""

    player: Player
    task: Navigation
    layouts: Array
    seed: int

    def start(self, player: Player, first: int, count: int) -> Rollout:
        self.task.layouts = layouts = self.layouts[first : first + count]
        player.task.seating.inner = self.task
        player.task.reset(np.random.default_rng([self.seed, EVALUATION, 1 + first]), len(layouts))
        return Rollout(player.task, len(layouts))

    def play(self, player: Player, first: int, count: int, trace: BinaryIO | None = None) -> Array:
        """Play `count` layouts, beginning with the layout at the index `first`.

        Return four rows, with a column for each episode: success, number of steps, mean return, and
        the learner's own return.
        """
        rollout = self.start(player, first, count)
        episodes = new_episodes(self.task, player.task.seating) if trace else []
        steps = np.zeros(len(rollout.live), int)
        for _, step in rollout.play(player.policy):
            steps[rollout.live] = self.task.steps_taken()
            for row, number in enumerate(rollout.live if trace else ()):
                add_step(episodes[number], self.task, step, row)
        if trace:
            trace.writelines(json.dumps(episode).encode() + b"\n" for episode in episodes)
        returns = rollout.returns.mean(1)
        own_returns = returns if rollout.seats is None else rollout.own_returns()
        return np.array([rollout.success, steps, returns, own_returns])

    def scores(self, trace: BinaryIO | None = None, watch: Watch | None = None) -> dict[str, Any]:
        size = max(1, min(500, 20_000 // self.task.agents**2))  # Batches limit the memory used.
        scripts, parts = [scripted(name, self.task) for name in ("rank", "optimal")], []
        seating = self.player.task.seating
        earlier_task = seating.inner
        for first in range(0, len(self.layouts), size):
            played = self.play(self.player, first, size, trace)
            parts.append([played, *(self.play(script, first, size) for script in scripts)])
            if watch:
                watch(first + size, len(self.layouts), "episodes")
        seating.inner = earlier_task
        random_player = scripted("random", self.task)
        random_player.task.partners, random_player.task.seat = seating.partners, seating.seat
        at_random = self.play(random_player, 0, size)
        ours, by_rank, best = np.concatenate(parts, -1)
        scores = {"agents": self.task.agents} | _scores(ours, best)
        scores["random_success_rate"] = float(at_random[0].mean())
        if seating.partners:
            scores["own_return"] = float(ours[3].mean())
        baselines = {"rank": _scores(by_rank, best), "optimal": _scores(best, best)}
        return scores | {"baselines": baselines}


def _scores(played: Array, best: Array) -> dict[str, Any]:
    success, steps, returns, _ = played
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


def new_episodes(task: Navigation, seating: Seating | None = None) -> list[Episode]:
    """Start a record for each episode. If only one agent learns, the record gives its number."""
    seats = seating.seats[:, None] if seating and seating.partners else task.learners
    starts = zip(task.positions.tolist(), task.targets.tolist(), seats.tolist(), strict=True)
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
