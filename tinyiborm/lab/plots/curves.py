"""Learning curves of runs, and of a sweep's arms with bands over their seeds."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.common.files import read_arrays
from tinyiborm.common.intervals import t_quantile, wilson_interval
from tinyiborm.lab.curve import MOST_AGENTS
from tinyiborm.lab.plots.canvas import Picture, picture, plain
from tinyiborm.lab.plots.comparisons import Band, plot_bands
from tinyiborm.lab.plots.labels import relabelled
from tinyiborm.lab.runs import CHECKPOINT, CONFIG, METRICS, Run
from tinyiborm.lab.sweeps.folder import RESULT, runs_in, saved_result, swept_names
from tinyiborm.lab.sweeps.grid import label_arms
from tinyiborm.lab.sweeps.summaries import is_one_team
from tinyiborm.lab.trained import load

GIVEN_SLOT = "given the teammate's slot, nats\n(the critic's value on training batches)"
TITLES = {
    "test_success": "Success rate in tests",
    "test_team_return": "Team return in tests",
    "test_own_return": "The learner's return in tests",
    **{f"test_return_{n}": f"Agent {n}'s return in tests" for n in range(MOST_AGENTS)},
    "test_mean_return": "Return per agent in tests",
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
# The columns that say how well a run plays. Only these are drawn by default.
SCORES = re.compile(r"(test_)?(success|(team|own|mean)_return|return_\d+)|score_vs_\w+")
MOST_ARMS, POINTS = 40, 50  # the most lines in a figure, and the most points on a line

Lines = dict[tuple[str, str], list[Arrays]]  # (task, label) -> each seed's metrics


def has_logged(folder: Path) -> bool:
    return (folder / METRICS).is_file() and (folder / METRICS).stat().st_size > 0


def _thinned(x: Array, y: Array) -> Array:
    """Average neighbouring rows into at most POINTS points, as (2, points). NaNs are skipped."""
    filled = np.array([x, y])[:, np.isfinite(y)]
    parts = np.array_split(filled, min(POINTS, filled.shape[1]), axis=1)
    return np.transpose([part.mean(1) for part in parts])


def _margins(table: Arrays, column: str) -> Array:
    """The distance from each test's mean to the ends of its 95% interval, as (2, tests).

    The distances are 0 where the noise is unknown, as it is for the scores of training.
    """
    tested = np.isfinite(table[column])
    means, margins = table[column][tested], np.zeros((2, min(POINTS, tested.sum())))
    if not column.startswith("test_") or "test_episodes" not in table or tested.sum() > POINTS:
        return margins
    counts = table["test_episodes"][tested].astype(int)
    if column == "test_success":
        ends = np.transpose(list(map(wilson_interval, (means * counts).round(), counts)))
        return np.abs(ends - means)
    if f"{column}_deviation" in table:
        errors = np.nan_to_num(table[f"{column}_deviation"][tested]) / np.sqrt(counts)
        margins += errors * [t_quantile(max(1, count - 1)) for count in counts]
    return margins


def over_seeds(tables: Sequence[Arrays], column: str) -> Band | None:
    """Put one column of several runs' metrics on a common x axis.

    A run that ended early keeps its last value.
    """
    logged = [table for table in tables if np.isfinite(table.get(column, np.nan)).any()]
    if not (curves := [_thinned(next(iter(table.values())), table[column]) for table in logged]):
        return None
    axis = max((x for x, _ in curves), key=lambda x: x[-1])
    seeds = np.array([np.interp(axis, x, y) for x, y in curves])
    margins = [
        [np.interp(axis, x, side) for side in _margins(table, column)]
        for table, (x, _) in zip(logged, curves, strict=True)
    ]
    # Each seed has test episodes of its own, so the variances of their means add up.
    below, above = np.linalg.norm(margins, axis=0) / len(seeds)
    interval = np.array([seeds.mean(0) - below, seeds.mean(0) + above])
    return Band(axis, seeds, interval if np.any(margins) else None)


def _about_team(run: Run) -> dict[str, Any]:
    """The entries that `is_one_team` needs. For an unscored run, they come from its training."""
    if result := saved_result(run.folder):
        return result
    chosen = run.settings.get("team_reward") or run.algo in ("vdn", "qmix")
    chosen = chosen or run.settings.get("interests") == "shared"
    checkpoint = run.folder / CHECKPOINT
    alike = read_arrays(checkpoint, "task/paid_alike") if checkpoint.exists() else {}
    return {"one_team": bool(chosen or all(alike.values())), "team_reward": chosen}


def _as_reported(run: Run, is_team: bool) -> Arrays:
    """A run's metrics, with only the returns that a report shows: the team's, or each agent's."""
    hidden = r"mean_return|own_return|return_\d+" if is_team else "(team|mean)_return"
    metrics = run.metrics()
    if "own_return" in metrics:  # The worst-off agent may have been a partner.
        hidden += "|worst_return"
    if "team_return" not in metrics:  # Without a team return, the return per agent has to be shown.
        return metrics
    return {n: x for n, x in metrics.items() if not re.fullmatch(f"(test_)?({hidden})", n)}


def _sweeps_lines(folder: Path, prefix: str, everything: bool) -> Lines:
    runs = [run for run in runs_in(folder) if has_logged(run.folder)]
    # The settings that were swept make the best labels.
    swept = [{name: run.settings[name] for name in swept_names(run)} for run in runs]
    settings = [given | run.settings for given, run in zip(swept, runs, strict=True)]
    arms = defaultdict(list)
    for run, label in zip(runs, label_arms([run.algo for run in runs], settings), strict=True):
        words = " ".join([label.algo, *label.method.values()])
        arms[" ".join(label.task.values()), prefix + words].append(run)
    by_task: dict[str, list[Any]] = defaultdict(list)
    for (task, _), seeds in arms.items():
        by_task[task] += map(_about_team, seeds)
    lines = {}
    # An arm's unfinished runs are drawn only if the arm has no finished run.
    for (task, words), seeds in arms.items():
        shown = [run for run in seeds if (run.folder / RESULT).exists()] or seeds
        is_team = is_one_team(by_task[task])
        lines[task, words] = [
            r.metrics() if everything else _as_reported(r, is_team) for r in shown
        ]
        for metrics in lines[task, words] if is_team and not everything else ():
            metrics.pop("worst_return", None)  # The sweep's table has no such score.
    return lines


def _logged(arms: Iterable[list[Arrays]]) -> list[str]:
    """The names of the columns that these arms have logged, in the order of their panels."""
    logged = [name for seeds in arms for table in seeds for name in [*table][1:]]
    return [name for name in dict.fromkeys([*TITLES, *logged]) if name in logged]


def _metrics_to_draw(logged: list[str], all_metrics: bool, several_tasks: bool) -> list[str]:
    scores = list(filter(SCORES.fullmatch, logged))
    if scores and not all_metrics:
        return scores[:2] if several_tasks else scores
    return [n for n in logged if not re.fullmatch(r"seconds|test_episodes|.*_deviation", n)]


def _panels(
    lines: Lines, only: list[str], all_metrics: bool
) -> dict[tuple[str, str], dict[str, Band]]:
    tasks = dict.fromkeys(task for task, _ in lines)
    found: dict[tuple[str, str], dict[str, Band]] = defaultdict(dict)
    drawn = set()
    for task in tasks:
        arms = {label: tables for (on, label), tables in lines.items() if on == task}
        for name in only or _metrics_to_draw(_logged(arms.values()), all_metrics, len(tasks) > 1):
            title = f"{task}\n{TITLES.get(name, name.replace('_', ' ').capitalize())}".strip()
            for label, tables in arms.items():
                if band := over_seeds(tables, name):
                    found[title, next(iter(tables[0]))][label] = band
                    drawn.add(name)
    if missing := [name for name in only if name not in drawn]:
        known = _metrics_to_draw(_logged(lines.values()), all_metrics=True, several_tasks=False)
        raise UserError(f"no run has logged {missing[0]}: --only takes {', '.join(known)}")
    return found


def _return_distribution(axis: Any, run: Run, label: str) -> None:
    """Draw D4PG's return distribution Z(s, π(s)) along one episode, in the task's reward units."""
    at, densities = load(run.folder).return_densities()
    visible = np.flatnonzero(np.any([d > d.max() / 200 for d in densities.values()], axis=0))
    for step, density in densities.items():
        axis.plot(at, density, label=f"step {step}")
    axis.set(xlim=at[visible[[0, -1]]], xlabel="discounted return")
    title = f"Learned return density ({run.settings['critic']})\nof {label}"
    axis.set_title(plain(title), fontsize=10)
    axis.legend(fontsize=8)


def plot(
    runs: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    only: str | Sequence[str] = (),
    label: str | Sequence[str] | Mapping[str, str] = (),
    all_metrics: bool = False,
) -> Picture:
    """Draw learning curves.

    Args:
        runs: A run folder or a sweep folder, or a list of them.
        out: The .png, .svg or .pdf file to write. A notebook needs none.
        only: The columns of metrics.csv to draw, in place of the default panels.
        label: New names for lines in the legend, as a dictionary or as "OLD=NEW".
        all_metrics: Draw every loss too.

    Returns:
        The picture, which a notebook shows. Its `data` attribute holds the bytes.
    """
    only = list(dict.fromkeys([only] if isinstance(only, str) else only))
    sources = list(dict.fromkeys(map(str, [runs] if isinstance(runs, str | Path) else runs)))
    short = [Path(source).resolve().name.removeprefix("pretrained:") for source in sources]
    lines: Lines = {}
    critics = {}
    for source, name in zip(
        sources, short if len({*short}) == len(short) else sources, strict=True
    ):
        if not Path(source, CONFIG).exists() and any(Path(source).glob(f"*/{CONFIG}")):
            lines |= _sweeps_lines(Path(source), f"{name}: " * (len(sources) > 1), bool(only))
        else:
            run = Run.open(source)
            words, is_team = f"{name} ({run.algo})", _about_team(run).get("one_team", True)
            lines["", words] = [run.metrics() if only else _as_reported(run, is_team)]
            has_density = run.algo == "d4pg" and run.settings["critic"] != "scalar"
            if has_density and all_metrics and not run.own_task and not only:
                critics[words] = run
    if not lines:
        raise UserError(f"no run in {', '.join(sources)} has logged anything yet")
    renamed = relabelled([words for _, words in lines], label)
    lines = {(task, renamed[words]): tables for (task, words), tables in lines.items()}
    found = _panels(dict(islice(lines.items(), MOST_ARMS)), only, all_metrics)
    several_tasks = len({task for task, _ in lines}) > 1
    columns = 4 if several_tasks else 2 if len(found) == 4 else 3
    figure = plot_bands(found, columns, spare=len(critics))
    for axis, (words, run) in zip(figure.axes[len(found) :], critics.items(), strict=True):
        _return_distribution(axis, run, renamed[words])
    if len(lines) > MOST_ARMS:
        figure.suptitle(f"The first {MOST_ARMS} of {len(lines):,} arms", fontsize=9)
    return picture(figure, out)
