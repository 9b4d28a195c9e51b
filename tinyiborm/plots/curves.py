"""Learning curves of runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.experiments.runs import Run, load
from tinyiborm.methods.actor_critic.d4pg import D4pg
from tinyiborm.plots.canvas import binned, panels, plain, save

TITLES = {
    "success": "Success rate in training",
    "mean_return": "Episode return, mean over agents",
    "worst_return": "Episode return of the worst-off agent",
    "mean_steps": "Steps in an episode",
    "td_loss": "TD loss",
    "cross_entropy": "Classifier's cross-entropy",
    "mi_observation": "I(observation; z), nats\n(the critic's value on training batches)",
    "mi_action": "I(z; action), nats\n(the critic's value on training batches)",
    "score_vs_random": "Bare network's score against random play",
    "score_vs_rollouts": "Bare network's score against\nrollout search (16 simulations)",
    "gate_score": "New network's score against the best",
}


def _return_distribution(axis: Any, method: D4pg) -> None:
    """Z(s, π(s)) along one episode, in the task's own units of reward."""
    at, densities = method.return_densities()
    visible = np.flatnonzero(np.any([d > d.max() / 200 for d in densities.values()], axis=0))
    for step, density in densities.items():
        axis.plot(at, density, label=f"step {step}")
    axis.set_xlim(at[visible[0]], at[visible[-1]])
    axis.set(title=f"Learned return density ({method.config.critic})", xlabel="discounted return")
    axis.legend(fontsize=8)


def plot(runs: str | Path | Sequence[str | Path], out: str | Path) -> None:
    """Draw the learning curves and every loss term of one run or several."""
    _plot([runs] if isinstance(runs, str | Path) else runs, out)


def _plot(sources: Sequence[str | Path], out: str | Path) -> None:
    runs = [Run.open(source) for source in sources]
    tables = [run.metrics() for run in runs]
    names = dict.fromkeys(name for table in tables for name in list(table)[1:-1])
    if all(np.array_equal(t.get("worst_return", 0), t.get("mean_return", 0)) for t in tables):
        names.pop("worst_return", None)  # one learner
    critics = [
        r for r in runs if r.algo == "d4pg" and r.settings["critic"] != "scalar" and not r.own_task
    ]
    figure, axes = panels(len(names) + len(critics))
    lines = {}
    for axis, name in zip(axes, names, strict=False):
        units = dict.fromkeys(next(iter(table)) for table in tables if name in table)
        axis.set_title(TITLES.get(name, name.replace("_", " ").capitalize()), fontsize=10)
        axis.set_xlabel(" or ".join(units))
        axis.locator_params("x", nbins=5)
        for index, table in enumerate(tables):
            if name in table:
                x, y = binned(next(iter(table.values())), table[name])
                (lines[index],) = axis.plot(x, y, "." * (len(x) < 20) + "-", color=f"C{index}")
    for axis, run in zip(axes[len(names) :], critics, strict=True):
        _return_distribution(axis, load(run.folder))
    labels = [plain(f"{runs[index].folder.name} ({runs[index].algo})") for index in lines]
    figure.legend(lines.values(), labels, loc="outside upper center", ncols=3, frameon=False)
    save(figure, out)
