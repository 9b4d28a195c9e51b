"""`sweep`: runs a grid, then writes its CSV, its table and its figures."""

from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.common.files import write_csv, write_text
from tinyiborm.experiments.cells import paired, possible, possible_difference
from tinyiborm.experiments.grid import grid
from tinyiborm.experiments.jobs import Result, run_jobs
from tinyiborm.experiments.runs import Run
from tinyiborm.experiments.summaries import by_seed, differences, groups, score_name, summary

RUNNING = ("processes", "scheduler", "executor", "watch")


def seed_curves(folder: Path, results: list[Result], column: str) -> tuple[Array, Array]:
    """A column of each run's metrics on one axis of 50 points. A run that diverged stays level."""
    from tinyiborm.plots.canvas import binned

    scored = [result for result in results if not result["status"].startswith("failed")]
    logged = [r for r in scored if (folder / r["run"] / "metrics.csv").stat().st_size]
    tables = [Run.open(folder / result["run"]).metrics() for result in logged]
    curves = [binned(next(iter(table.values())), table[column]) for table in tables]
    if not curves:
        return np.zeros(0), np.zeros((1, 0))
    axis = max((x for x, _ in curves), key=lambda x: x[-1])
    return axis, np.array([np.interp(axis, x, y) for x, y in curves])


def write_report(results: list[Result], out: Path) -> None:
    from tinyiborm.plots.comparisons import plot_seeds

    write_csv(out / "results.csv", results)
    write_text(out / "results.md", summary(results))
    score = score_name(results)
    measures = {
        score: {k: list(by_seed(runs, score).values()) for k, runs in groups(results).items()}
    }
    seen = [result[score] for result in results if result.get(score) is not None]
    limits = {score: possible(seen, score)}
    if pairs := differences(results):
        title = f"paired difference in {score}"
        measures[title] = {label: paired(*pair) for label, pair in pairs.items()}
        limits[title] = possible_difference(seen, score)
    plot_seeds(measures, out / "results.png", limits)


def sweep(out: str | Path, **options: Any) -> list[Result]:
    """Train and score every combination: `sweep("s", algo=["iborm", "dqn"], seed=range(3))`.

    Options are `train`'s settings, each a value or a list, and where to run: `processes`,
    the address of a Dask `scheduler`, or any `concurrent.futures` `executor`.
    """
    running = {name: options.pop(name) for name in RUNNING if name in options}
    results = run_jobs(grid(**options), out, **running)
    write_report(results, Path(out))
    return results
