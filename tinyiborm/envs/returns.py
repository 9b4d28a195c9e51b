"""Evaluates a policy by its returns, with random play as the baseline."""

from collections.abc import Callable, Iterator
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
    """Play eight episodes at random, and yield each step with the observation before it.

    Play stops early once the episodes have taken `budget` steps in total. A task that can't run
    episodes in parallel plays only one episode.
    """
    episodes = at_once(task, 8)
    task.reset(rng := np.random.default_rng(seed), episodes)
    seen: list[Observation] = []

    def look_and_act(task: Task) -> Array:
        seen.append(task.observe())
        return random_actions(task, seen[-1].own, rng)

    return ((seen.pop(), step) for _, step in Rollout(task, episodes, budget).play(look_and_act))


def _interval(returns: Array) -> list[float] | None:
    """A confidence interval for the mean return, clipped to the range of the observed returns."""
    mean, half = mean_interval(returns.tolist())
    ends = np.clip([mean - half, mean + half], returns.min(), returns.max())
    return ends.tolist() if len(returns) > 1 else None


def _scores(rollouts: list[Rollout], names: list[str]) -> dict[str, Any]:
    returns, steps, success = (
        np.concatenate([getattr(rollout, name) for rollout in rollouts])
        for name in ("returns", "steps", "success")
    )
    each, team = returns.mean(1), returns.sum(1)
    scores = {
        "learners": returns.shape[1],
        "episodes": len(each),
        "mean_return": float(each.mean()),
        "return_interval": _interval(each),
        "team_return": float(team.mean()),
        "team_interval": _interval(team),
        "mean_steps": float(steps.mean()),
    }
    by_agent = dict(zip(names, returns.T, strict=False))
    if rollouts[0].seats is not None:
        own = np.concatenate([rollout.own_returns() for rollout in rollouts])
        scores |= {"own_return": float(own.mean()), "own_interval": _interval(own)}
        # Among partners, an agent's return counts only where the learner played that agent.
        seats = np.concatenate([rollout.seats for rollout in rollouts])
        by_agent = {name: own[seats == seat] for seat, name in enumerate(names) if seat in seats}
    if names:
        scores["agent_returns"] = {name: float(each.mean()) for name, each in by_agent.items()}
    if any(rollout.winnable for rollout in rollouts):
        scores["success_rate"] = float(success.mean())
        scores["success_interval"] = wilson_interval(int(success.sum()), len(success))
    return scores


def score_policy(
    task: Any,
    policy: Policy,
    episodes: int,
    seed: int,
    side_by_side: int,
    watch: Callable[[int], None] = lambda done: None,
) -> dict[str, Any]:
    """Score a policy on the test episodes of this seed."""
    rng, rollouts = np.random.default_rng([seed, EVALUATION]), []
    side_by_side = at_once(task, side_by_side)
    for done in range(0, episodes, side_by_side):
        task.reset(rng, count := min(side_by_side, episodes - done))
        rollouts.append(Rollout(task, count).finish(policy))
        watch(done + count)
    return _scores(rollouts, task.agent_names)


def score_returns(
    task: Any, policy: Policy, episodes: int, seed: int, watch: Watch, side_by_side: int = 50
) -> dict[str, Any]:
    """Score a policy, and then score random play from the same starts.

    The two don't alternate. If they did, a task that remembers its last episode would get each seed
    twice in a row, which would bias its starts.
    """

    def play(player: Policy, done_before: int) -> dict[str, Any]:
        def show(done: int) -> None:
            watch((done_before + done) // 2, episodes, "episodes")

        return score_policy(task, player, episodes, seed, side_by_side, show)

    rng = np.random.default_rng([seed, EVALUATION, 1])
    return play(policy, 0) | {"baselines": {"random": play(random_policy(rng), episodes)}}
