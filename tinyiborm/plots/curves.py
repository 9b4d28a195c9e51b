"""Learning curves of runs, and of a sweep's arms with bands over their seeds."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.experiments.runs import CONFIG, METRICS, Run
from tinyiborm.experiments.trained import load
from tinyiborm.plots.canvas import Picture, picture, plain
from tinyiborm.plots.comparisons import Band, plot_bands
from tinyiborm.sweeps.folder import RESULT, runs_in, saved_result
from tinyiborm.sweeps.grid import label_arms

GIVEN_SLOT = "given the teammate's slot, nats\n(the critic's value on training batches)"
TITLES = {
    "test_success": "Success rate in tests",
    "test_team_return": "Team return in tests",
    "test_own_return": "The learner's return in tests",
    "test_mean_steps": "Steps of an episode in tests",
    "success": "Success rate in training",
    "team_return": "Team return in training",
    "own_return": "The learner's return in training",
    "mean_return": "Return per agent in training",
    "worst_return": "The worst-off agent's return in training",
    "mean_steps": "Steps of an episode in training",
    "td_loss": "TD loss",
    "cross_entropy": "Classifier's cross-entropy",
    "mi_observation": f"I(observation; z) {GIVEN_SLOT}",
    "mi_action": f"I(z; action) {GIVEN_SLOT}",
    "rate": "Rate, nats\n(an upper bound on I(observation; z))",
    "score_vs_random": "Bare network's score against random play",
    "score_vs_rollouts": "Bare network's score against\nrollout search (16 simulations)",
    "gate_score": "New network's score against the best",
}
# Several tasks have room for two panels each: the first two of these that their runs logged.
HEADLINES = (*list(TITLES)[:3], "success", "mean_return", "score_vs_rollouts")
MOST_ARMS, POINTS = 40, 50

Lines = dict[tuple[str, str], list[Arrays]]  # (task, label) -> each seed's metrics


def has_logged(folder: Path) -> bool:
    return (folder / METRICS).is_file() and (folder / METRICS).stat().st_size > 0


def _thinned(x: Array, y: Array) -> Array:
    """At most POINTS means of neighbouring rows, as (2, points). Empty cells are skipped."""
    filled = np.array([x, y])[:, np.isfinite(y)]
    parts = np.array_split(filled, min(POINTS, filled.shape[1]), axis=1)
    return np.transpose([part.mean(1) for part in parts])


def over_seeds(tables: Sequence[Arrays], column: str) -> Band | None:
    """A column of each run's metrics, on one axis. A run that ended early stays level."""
    logged = (table for table in tables if np.isfinite(table.get(column, np.nan)).any())
    if not (curves := [_thinned(next(iter(table.values())), table[column]) for table in logged]):
        return None
    axis = max((x for x, _ in curves), key=lambda x: x[-1])
    return axis, np.array([np.interp(axis, x, y) for x, y in curves])


def _in_one_unit(run: Run) -> Arrays:
    """Returns are the team's, as in a sweep's table, or the learner's own where agents compete."""
    metrics, competitive = run.metrics(), (saved_result(run.folder) or {}).get("competitive")
    unit = "own_return" if competitive else "team_return"
    others = [n for n in metrics if n.endswith("_return") and n.removeprefix("test_") != unit]
    return {n: x for n, x in metrics.items() if n not in others or "team_return" not in metrics}


def _sweeps_lines(folder: Path, prefix: str) -> Lines:
    runs = [run for run in runs_in(folder) if has_logged(run.folder)]
    # A folder's name holds the settings that were swept, and those make the best labels.
    swept = [{k: v for k, v in r.settings.items() if f"_{k}=" in r.folder.name} for r in runs]
    settings = [given | run.settings for given, run in zip(swept, runs, strict=True)]
    arms = defaultdict(list)
    for run, label in zip(runs, label_arms([run.algo for run in runs], settings), strict=True):
        words = " ".join([label.algo, *label.method.values()])
        arms[" ".join(label.task.values()), prefix + words].append(run)
    lines = {}
    for key, seeds in arms.items():  # Unfinished runs count only while an arm has no others.
        finished = [run for run in seeds if (run.folder / RESULT).exists()]
        lines[key] = list(map(_in_one_unit, finished or seeds))
    return lines


def _panels(lines: Lines) -> dict[tuple[str, str], dict[str, Band]]:
    tasks = dict.fromkeys(task for task, _ in lines)
    found: dict[tuple[str, str], dict[str, Band]] = defaultdict(dict)
    for task in tasks:
        arms = {label: tables for (on, label), tables in lines.items() if on == task}
        logged = [name for seeds in arms.values() for table in seeds for name in [*table][1:]]
        # The return per agent would repeat the team's, which older runs didn't log.
        skipped = ["seconds", "test_mean_return", *["mean_return"] * ("team_return" in logged)]
        names = [n for n in dict.fromkeys([*TITLES, *logged]) if n in logged and n not in skipped]
        for name in [n for n in names if n in HEADLINES][:2] if len(tasks) > 1 else names:
            title = f"{task}\n{TITLES.get(name, name.replace('_', ' ').capitalize())}".strip()
            for label, tables in arms.items():
                if band := over_seeds(tables, name):
                    found[title, next(iter(tables[0]))][label] = band
    return found


def _return_distribution(axis: Any, run: Run, label: str) -> None:
    """D4PG's Z(s, π(s)) along one episode, in the task's own units of reward."""
    at, densities = load(run.folder).return_densities()
    visible = np.flatnonzero(np.any([d > d.max() / 200 for d in densities.values()], axis=0))
    for step, density in densities.items():
        axis.plot(at, density, label=f"step {step}")
    axis.set(xlim=at[visible[[0, -1]]], xlabel="discounted return")
    title = f"Learned return density ({run.settings['critic']})\nof {label}"
    axis.set_title(plain(title), fontsize=10)
    axis.legend(fontsize=8)


def plot(runs: str | Path | Sequence[str | Path], out: str | Path | None = None) -> Picture:
    """Draw the learning curves and every loss term of some runs, or of a sweep's folder."""
    sources = list(dict.fromkeys(map(str, [runs] if isinstance(runs, str | Path) else runs)))
    short = [Path(source).resolve().name.removeprefix("pretrained:") for source in sources]
    lines: Lines = {}
    critics = {}
    for source, name in zip(
        sources, short if len({*short}) == len(short) else sources, strict=True
    ):
        if not Path(source, CONFIG).exists() and any(Path(source).glob(f"*/{CONFIG}")):
            lines |= _sweeps_lines(Path(source), f"{name}: " * (len(sources) > 1))
        else:
            run = Run.open(source)
            label = f"{name} ({run.algo})"
            lines["", label] = [run.metrics()]
            if run.algo == "d4pg" and run.settings["critic"] != "scalar" and not run.own_task:
                critics[label] = run
    if not lines:
        raise UserError(f"no run in {', '.join(sources)} has logged anything yet")
    found = _panels(dict(islice(lines.items(), MOST_ARMS)))
    several_tasks = len({task for task, _ in lines}) > 1
    figure = plot_bands(found, 4 if several_tasks else 3, spare=len(critics))
    for axis, (label, run) in zip(figure.axes[len(found) :], critics.items(), strict=True):
        _return_distribution(axis, run, label)
    if len(lines) > MOST_ARMS:
        figure.suptitle(f"The first {MOST_ARMS} of {len(lines):,} arms", fontsize=9)
    return picture(figure, out)
