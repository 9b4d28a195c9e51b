"""Scores a run or a scripted policy, in the way that fits its task."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.envs.layouts import MAX_TASKS
from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.protocol import Rollout, Task
from tinyiborm.envs.scripted import SCRIPTED
from tinyiborm.experiments.episodes import make_trial
from tinyiborm.experiments.files import replacing
from tinyiborm.experiments.matches import match
from tinyiborm.experiments.runs import load, refuse_run_file
from tinyiborm.experiments.statistics import mean_interval
from tinyiborm.methods.base import EVALUATION, MAX_SEED, TaskMethod, checked, flag


def load_player(source: str | Path, task: Task | None = None) -> Any:
    """A scripted policy's name stays a name. Anything else is loaded as a run."""
    if source in SCRIPTED:
        return source
    if ":" not in str(source) and not Path(source).exists():
        raise UserError(f"no run at {source}, nor is it one of {', '.join(SCRIPTED)}")
    return load(source, task)


def navigates(player: Any) -> bool:
    return isinstance(player, str) or isinstance(getattr(player, "task", None), Navigation)


def _returns(method: TaskMethod, episodes: int, seed: int) -> dict[str, Any]:
    rng, returns, steps = np.random.default_rng([seed, EVALUATION]), [], []
    for start in range(0, episodes, 50):
        count = min(50, episodes - start)
        method.task.reset(rng, count)
        rollout = Rollout(method.task, count).finish(method.policy)
        returns += rollout.returns.mean(1).tolist()
        steps += rollout.steps.tolist()
    mean, half = mean_interval(returns)
    return {
        "episodes": episodes,
        "mean_return": mean,
        "return_interval": [mean - half, mean + half] if episodes > 1 else None,
        "mean_steps": float(np.mean(steps)),
    }


def refuse_options(reason: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise UserError(f"{flag(name)} {reason}")


def evaluate(
    source: str | Path,
    episodes: int | None = None,
    seed: int = 0,
    trace: str | Path | None = None,
    opponent: str | None = None,
    task: Task | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Act greedily on tasks that training never draws, and return what `eval --json` prints.

    `source` is a run folder, pretrained:NAME or a scripted policy's name. Navigation's `options`
    are agents, tasks, strangers and distractors. `task` is for a run on a task of your own.
    """
    checked("seed", seed, int, 0, MAX_SEED)
    if episodes is not None:
        checked("episodes", episodes, int, 1, MAX_TASKS)
    player = load_player(source, task)
    if not isinstance(player, str | TaskMethod):
        refuse_options("is for navigation only", trace=trace, **options)
        return match(player, opponent or "random", episodes or 200, seed)
    refuse_options("is for board games only", opponent=opponent)
    if task or not navigates(player):
        refuse_options("is for navigation only", trace=trace, **options)
        return _returns(player, episodes or 100, seed)  # type: ignore[arg-type]
    trial = make_trial(player, episodes, seed, **options)
    if trace:
        refuse_run_file(Path(trace))
        if options.get("tasks") and Path(trace).resolve() == Path(options["tasks"]).resolve():
            raise UserError("--trace would overwrite the task file: choose another name")
    with replacing(Path(trace)) if trace else nullcontext() as file:
        return trial.scores(file)
