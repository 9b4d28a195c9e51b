"""`sweep`: runs a grid, then writes its tables and its figures."""

from pathlib import Path
from typing import Any

from tinyiborm.common.files import write_csv, write_text
from tinyiborm.lab.plots.canvas import FORMATS, save, suffixes
from tinyiborm.lab.plots.comparisons import plot_seeds
from tinyiborm.lab.plots.curves import has_logged, plot
from tinyiborm.lab.sweeps.folder import SweepFolder, refuse_overwriting, saved_result, version_of
from tinyiborm.lab.sweeps.grid import grid
from tinyiborm.lab.sweeps.jobs import run_placed
from tinyiborm.lab.sweeps.summaries import Record, Summary
from tinyiborm.lab.sweeps.tables import Rows, by_seed, paired

RUNNING = ("processes", "scheduler", "executor", "watch", "tell", "accept_changes")
REPORTS = ("results.md", "arms.csv", *(name + s for name in ("results", "curves") for s in FORMATS))


def _draw(summary: Summary, out: Path, suffix: str) -> None:
    """Draw the sweep's two figures: each seed's final score, and the learning curves."""
    measures = {}
    for score in summary.scores:
        seeds = {arm: by_seed(runs, score) for arm, runs in summary.arms.items()}
        measures[score] = {arm: [*found.values()] for arm, found in seeds.items() if found}
        measures[f"paired difference in {score}"] = {
            f"{ours} − {theirs}": paired(seeds[ours], seeds[theirs])
            for ours, theirs in summary.pairs
        }
    if drawn := {title: lines for title, lines in measures.items() if any(lines.values())}:
        save(plot_seeds(drawn), out / f"results{suffix}")
    if any(has_logged(out / result["run"]) for result in summary.results):
        plot(out, out / f"curves{suffix}")


def sweep(out: str | Path, jobs: int | None = None, pictures: str = "png", **options: Any) -> Rows:
    """Train and score every combination of some settings.

    Args:
        out: The folder for the runs and the report. Finished runs in it are reused.
        jobs: The number of local processes. The default is one for each core.
        pictures: The format of the pictures: "png", "pdf" or "svg".
        **options: `algo`, `task` and the settings of `train`. A list or a range gives several
            values, as in `algo=["iborm", "dqn"], seed=range(3)`. `accept_changes=True` reuses runs
            although your code has changed since. In place of `jobs`, `scheduler` takes the address
            of a Dask cluster, and `executor` takes a `concurrent.futures.Executor`.

    Returns:
        The rows of results.csv, as a list with one dictionary for each run in the folder. A
        notebook shows the list as the report.
    """
    running: dict[str, Any] = {"processes": jobs}
    running |= {name: options.pop(name) for name in RUNNING if name in options}
    out, asked = Path(out), grid(**options)
    drawn = suffixes(pictures, out / "results")
    refuse_overwriting(out / "results.csv", "run,algo,", *(out / name for name in REPORTS))
    folder = SweepFolder(out)
    folder.refuse_unlike_tasks(asked)
    placed = list({job.name: job for job in folder.place(asked)}.values())
    folder.refuse_other_tasks(placed)
    others = [(run, saved_result(run.folder)) for run in folder.others(placed)]
    outdated = [folder.job_for(run, placed) for run, result in others if not result]
    records = run_placed(placed + outdated, out, **running)
    records += [Record.of_run(run, result) for run, result in others if result]
    summary = Summary(records, {each.name: version_of(out / each.name) for each in records})
    write_csv(out / "results.csv", summary.results)
    write_csv(out / "arms.csv", summary.statistics())
    write_text(out / "results.md", text := summary.markdown())
    for suffix in drawn:
        _draw(summary, out, suffix)
    return Rows(summary.results, text)
