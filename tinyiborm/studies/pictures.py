"""`plot` and `render`. matplotlib loads only when one of them is called."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tinyiborm.common import Array, UserError
from tinyiborm.engine.ops import softmax
from tinyiborm.envs.navigation import Navigation
from tinyiborm.experiments.episodes import add_step, make_trial, new_episodes
from tinyiborm.experiments.evaluation import load_player, navigates
from tinyiborm.methods.base import MAX_SEED, checked
from tinyiborm.methods.iborm_set import UNITS, IbormSet


def plot(runs: str | Path | Sequence[str | Path], out: str | Path) -> None:
    """Draw the learning curves and every loss term of one run or several."""
    from tinyiborm.plots import curves

    curves.plot([runs] if isinstance(runs, str | Path) else runs, out)


def belief(method: Any, task: Navigation) -> Array:
    """(N - 1, N): the first learner's classifier, on the target that each teammate last picked."""
    if isinstance(method, IbormSet):
        behaviour = task.observe_pairs()[0, task.others[task.learners[0, 0]]] / UNITS
    else:
        by_number = task.of_learners(task.teammates(task.positions))[0, 0].argsort()
        behaviour = task.observe().behaviour[0, 0, by_number]
    z = method.bottleneck.encode(method.params, behaviour)
    return softmax(method.bottleneck.classify(method.params, z))


def render(
    source: str | Path, out: str | Path, seed: int = 0, beliefs: bool = False, **options: Any
) -> None:
    """Draw one test episode, as a .gif or a still. `options` are those of `evaluate`."""
    from tinyiborm.plots.arena import draw_episode

    player = load_player(source)
    if not navigates(player):
        raise UserError("render draws navigation only: try plot, or play for a board game")
    if beliefs and not hasattr(player, "bottleneck"):
        raise UserError(
            f"{source} has no classifier: --beliefs is for iborm, smadron and iborm-set"
        )
    checked("seed", seed, int, 0, MAX_SEED)
    trial = make_trial(player, None if options.get("tasks") else 1, seed, **options)
    trial.layouts = trial.layouts[:1]
    rollout, (episode,), seen = next(trial.rollouts()), new_episodes(trial.task), []
    for _, step in rollout.play(trial.policy):
        add_step(episode, trial.task, step, row=0)
        if beliefs:
            seen.append(belief(player, trial.task))
    draw_episode(episode, out, seen)
