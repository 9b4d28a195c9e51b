"""`sweep`: runs a grid, then writes its CSV, its table and its figures."""

from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from tinyiborm.common.files import write_csv, write_text
from tinyiborm.experiments.runs import METRICS, Run
from tinyiborm.plots.comparisons import Band, over_seeds, plot_seeds
from tinyiborm.plots.curves import NothingLogged, plot
from tinyiborm.sweeps.folder import has_format_1, runs_in, with_other_seeds
from tinyiborm.sweeps.grid import grid, refuse_unlike_tasks
from tinyiborm.sweeps.jobs import Result, run_jobs
from tinyiborm.sweeps.summaries import SCORES, among, by_seed, differences, groups, summary
from tinyiborm.sweeps.tables import paired, possible, possible_difference

RUNNING = ("processes", "scheduler", "executor", "watch", "tell")
MOST_LINES = 100  # in a panel of results.png


def seed_curves(folder: Path, results: list[Result], column: str) -> Band:
    scored = [folder / r["run"] for r in results if not r["status"].startswith("failed")]
    logged = [run for run in scored if (run / METRICS).stat().st_size]
    return over_seeds([Run.open(run).metrics() for run in logged], column)


def _plot_scores(results: list[Result], out: Path) -> None:
    measures, limits = {}, {}
    for score in among(results, SCORES):
        seen = [result[score] for result in results if score in result]
        each = {label: [*by_seed(runs, score).values()] for label, runs in groups(results).items()}
        pairs = {label: paired(*pair) for label, pair in differences(results, score).items()}
        for title, lines, possible_values in (
            (score, {label: seeds for label, seeds in each.items() if seeds}, possible),
            (f"paired difference in {score}", pairs, possible_difference),
        ):
            title += f" (the first {MOST_LINES})" * (len(lines) > MOST_LINES)
            if lines:
                measures[title] = dict(islice(lines.items(), MOST_LINES))
                limits[title] = possible_values(seen, score)
    if measures:
        plot_seeds(measures, out, limits)


def sweep(out: str | Path, jobs: int | None = None, **options: Any) -> list[Result]:
    """Train and score every combination: `sweep("s", algo=["iborm", "dqn"], seed=range(3))`.

    Options are `train`'s settings, each a value or a list, and `task`. Runs go to `jobs` local
    processes, to the address of a Dask `scheduler`, or to any `concurrent.futures` `executor`.
    Returns the rows of results.csv, which include seeds that were swept here before.
    """
    running: dict[str, Any] = {"processes": jobs}
    running |= {name: options.pop(name) for name in RUNNING if name in options}
    out, asked = Path(out), grid(**options)
    released = {run.algo for run in runs_in(out) if has_format_1(run.folder)}
    if any(job.algo not in released for job in asked):  # format 1 let each keep its own task
        refuse_unlike_tasks(asked)
    results = run_jobs(with_other_seeds(asked, out), out, **running)
    write_csv(out / "results.csv", results)
    write_text(out / "results.md", summary(results))
    _plot_scores(results, out / "results.png")
    with suppress(NothingLogged):
        plot(out, out / "curves.png")
    return results
