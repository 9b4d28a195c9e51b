"""Scores a policy by its returns, beside random play: the yardstick of any task without its own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, Array, Watch
from tinyiborm.common.intervals import mean_interval, wilson_interval
from tinyiborm.envs.protocol import (
    Observation,
    Policy,
    Rollout,
    Step,
    Task,
    at_once,
    random_actions,
)


def random_policy(rng: np.random.Generator) -> Policy:
    return lambda task: random_actions(task, task.observe().own, rng)


def random_play(task: Task, seed: int, budget: int) -> Iterator[tuple[Observation, Step]]:
    """What eight episodes of random play see before each step, and the step. They stop early once
    they have taken `budget` steps in all. A task that has to be played alone gets one episode."""
    episodes = at_once(task, 8)
    task.reset(rng := np.random.default_rng(seed), episodes)
    seen: list[Observation] = []

    def look_and_act(task: Task) -> Array:
        seen.append(task.observe())
        return random_actions(task, seen[-1].own, rng)

    return ((seen.pop(), step) for _, step in Rollout(task, episodes, budget).play(look_and_act))


def _scores(rollouts: list[Rollout], names: list[str]) -> dict[str, Any]:
    returns, steps, success = (
        np.concatenate([getattr(rollout, name) for rollout in rollouts])
        for name in ("returns", "steps", "success")
    )
    each = returns.mean(1)
    mean, half = mean_interval(each.tolist())
    # A task doesn't say what returns are possible, so the interval keeps to those that were seen.
    interval = np.clip([mean - half, mean + half], each.min(), each.max())
    scores = {
        "learners": returns.shape[1],
        "episodes": len(each),
        "mean_return": mean,
        "return_interval": interval.tolist() if len(each) > 1 else None,
        "team_return": float(returns.sum(1).mean()),
        "team_interval": (interval * returns.shape[1]).tolist() if len(each) > 1 else None,
        "mean_steps": float(steps.mean()),
    }
    if names:
        scores["agent_returns"] = dict(zip(names, returns.mean(0).tolist(), strict=True))
    if rollouts[0].seats is not None:
        scores["own_return"] = float(np.concatenate([r.own_returns() for r in rollouts]).mean())
    if any(rollout.winnable for rollout in rollouts):
        scores["success_rate"] = float(success.mean())
        scores["success_interval"] = wilson_interval(int(success.sum()), len(success))
    return scores


def score_returns(
    task: Any, policy: Policy, episodes: int, seed: int, watch: Watch, side_by_side: int = 50
) -> dict[str, Any]:
    """Random play comes afterwards, from the same starts. Were the two to take turns, a task that
    remembers its last episode would meet each seed twice in a row, which skews its starts."""
    side_by_side = at_once(task, side_by_side)

    def play(player: Policy, done_before: int) -> dict[str, Any]:
        rng, rollouts = np.random.default_rng([seed, EVALUATION]), []
        for done in range(0, episodes, side_by_side):
            task.reset(rng, count := min(side_by_side, episodes - done))
            rollouts.append(Rollout(task, count).finish(player))
            watch((done_before + done + count) // 2, episodes, "episodes")
        return _scores(rollouts, task.agent_names)

    dice = np.random.default_rng([seed, EVALUATION, 1])
    return play(policy, 0) | {"baselines": {"random": play(random_policy(dice), episodes)}}
