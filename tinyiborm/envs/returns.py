"""Scores a policy by its returns, beside random play: the yardstick of any task without its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION
from tinyiborm.common.intervals import mean_interval, wilson_interval
from tinyiborm.envs.protocol import Policy, Rollout, Task, random_actions


def _scores(rollouts: list[Rollout]) -> dict[str, Any]:
    returns, steps, success = (
        np.concatenate([getattr(rollout, name) for rollout in rollouts])
        for name in ("returns", "steps", "success")
    )
    each = returns.mean(1)
    mean, half = mean_interval(each.tolist())
    # A task doesn't say what returns are possible, so the interval keeps to those that were seen.
    interval = np.clip([mean - half, mean + half], each.min(), each.max()).tolist()
    scores = {
        "episodes": len(each),
        "mean_return": mean,
        "return_interval": interval if len(each) > 1 else None,
        "team_return": float(returns.sum(1).mean()),
        "mean_steps": float(steps.mean()),
    }
    if any(rollout.winnable for rollout in rollouts):
        scores["success_rate"] = float(success.mean())
        scores["success_interval"] = wilson_interval(int(success.sum()), len(success))
    return scores


def score_returns(
    task: Task,
    policy: Policy,
    episodes: int,
    seed: int,
    watch: Callable[[int, int, str], None],
    side_by_side: int = 50,
) -> dict[str, Any]:
    dice = np.random.default_rng([seed, EVALUATION, 1])
    policies = policy, lambda task: random_actions(task, task.observe().own, dice)
    starts = [np.random.default_rng([seed, EVALUATION]) for _ in policies]
    played: list[list[Rollout]] = [[] for _ in policies]
    for done in range(0, episodes, side_by_side):
        count = min(side_by_side, episodes - done)
        for player, rng, rollouts in zip(policies, starts, played, strict=True):
            task.reset(rng, count)
            rollouts.append(Rollout(task, count).finish(player))
        watch(done + count, episodes, "episodes")
    ours, random = map(_scores, played)
    return {"learners": played[0][0].returns.shape[1]} | ours | {"baselines": {"random": random}}


def describe_returns(name: str, scores: dict[str, Any]) -> str:
    team = scores["learners"] > 1

    def cells(found: dict[str, Any]) -> dict[str, str]:
        span = found["return_interval"]
        row = {"success": f"{found.get('success_rate', 0):.1%}"} if "success_rate" in scores else {}
        row |= {"team return": f"{found['team_return']:.2f}"} if team else {}
        return row | {
            "return per agent" if team else "mean return": f"{found['mean_return']:.2f}",
            "95% interval": f"{span[0]:.2f} to {span[1]:.2f}" if span else "-",
            "steps": f"{found['mean_steps']:.1f}",
        }

    ours, random = cells(scores), cells(scores["baselines"]["random"])
    widths = [max(len(title), len(ours[title]), len(random[title])) for title in ours]
    rows = ("policy", ours.keys()), (name, ours.values()), ("random", random.values())
    lines = ("  ".join([*map(str.rjust, row, widths), label]) for label, row in rows)
    return "\n".join([f"{scores['episodes']:,} test episodes of {scores['env']}", *lines])
