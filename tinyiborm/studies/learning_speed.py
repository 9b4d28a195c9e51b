"""The paper's Figure 4 (learning speed) and Figure 5 (sensitivity to the λs)."""

from pathlib import Path

import numpy as np

from tinyiborm.experiments.runs import METRICS, Run
from tinyiborm.plots.comparisons import plot_bands
from tinyiborm.studies.study import METHODS, Results, Study, runs
from tinyiborm.studies.sweep import seed_curves
from tinyiborm.studies.table1 import stable_runs
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import Result
from tinyiborm.sweeps.summaries import by_seed, cell, table
from tinyiborm.sweeps.tables import KEY, difference

PAPER_LAMBDAS = {"lambda1": 10.0, "lambda2": 0.001, "lambda3": 0.1}
OTHER_LAMBDAS = {
    "lambda1": [1.0, 100.0],
    "lambda2": [0.0, 1.0, 100.0],
    "lambda3": [0.0, 10.0, 1000.0],
}
WINDOW = 200  # episodes


def add_speed(results: list[Result], folder: Path) -> None:
    """When success over a window first reaches 80%, and the mean success of the whole run.

    Never counts as the whole run, and the episodes that a diverged run didn't play count as lost.
    """
    for result in results:
        if result["status"].startswith("failed"):
            continue
        run = Run.open(folder / result["run"])
        episodes, wins = np.zeros(1), np.zeros(1)
        if (run.folder / METRICS).stat().st_size:
            metrics = run.metrics()
            episodes = np.append(0, metrics["episodes"])
            wins = np.append(0, np.cumsum(metrics["success"] * np.diff(episodes)))
        recent = wins - np.interp(episodes - WINDOW, episodes, wins)
        reached, total = episodes[recent >= 0.8 * WINDOW - 1e-6], run.settings["episodes"]
        result["reached_80"] = bool(len(reached))
        result["episodes_to_80"] = float(reached[0] if len(reached) else total)
        result["success_area"] = float(wins[-1] / total)


def speed_cell(results: list[Result]) -> str:
    never = sum(result.get("reached_80") is False for result in results)
    if never == len(results):
        return "never"
    return cell(results, "episodes_to_80") + (f", {never} never" if never else "")


def fig4_report(results: Results, out: Path) -> str:
    stable, folder = results["stable"], out / "stable"
    add_speed(stable, folder)
    sizes = sorted({result["agents"] for result in stable})
    cells = {
        (a, n): [r for r in stable if (r["algo"], r["agents"]) == (a, n)]
        for a in METHODS
        for n in sizes
    }
    titles = {"success": "success in training", "mean_return": "return, mean over agents"}
    curves = {
        f"N={n}: {title}": {algo: seed_curves(folder, cells[algo, n], column) for algo in METHODS}
        for column, title in titles.items()
        for n in sizes
    }
    plot_bands(curves, out / "fig4.png", len(sizes))
    rows = [[algo, *(speed_cell(cells[algo, n]) for n in sizes)] for algo in METHODS]
    for rival in METHODS[:2]:
        pairs = ([by_seed(cells[a, n], "episodes_to_80") for a in ("iborm", rival)] for n in sizes)
        rows.append(
            [
                f"iborm − {rival}",
                *(difference(ours, theirs, "episodes_to_80") for ours, theirs in pairs),
            ]
        )
    return KEY + "\n" + table(["episodes to 80% success", *(f"N={n}" for n in sizes)], rows)


def fig5_sweeps(quick: bool, _: Results) -> dict[str, list[Job]]:
    agents = 3 if quick else 6  # six learn nothing in a quick run
    changes = ({}, *({name: values} for name, values in OTHER_LAMBDAS.items()))
    return {"lambdas": [job for c in changes for job in runs(quick, 3, agents=agents, **c)]}


def fig5_report(results: Results, out: Path) -> str:
    everything, folder = results["lambdas"], out / "lambdas"
    add_speed(everything, folder)
    base = [result for result in everything if not result.keys() & PAPER_LAMBDAS]
    rows = [["the paper's", cell(base, "success_rate"), "", speed_cell(base), ""]]
    curves = {}
    for name, values in OTHER_LAMBDAS.items():
        symbol = name.replace("lambda", "λ")
        lines = {f"{symbol} = {PAPER_LAMBDAS[name]:g} (paper)": base}
        for value in values:
            changed = lines[f"{symbol} = {value:g}"] = [
                r for r in everything if r.get(name) == value
            ]
            success, speed = (
                difference(by_seed(changed, measure), by_seed(base, measure), measure)
                for measure in ("success_rate", "episodes_to_80")
            )
            rows.append(
                [
                    f"{symbol} = {value:g}",
                    cell(changed, "success_rate"),
                    success,
                    speed_cell(changed),
                    speed,
                ]
            )
        curves[f"N={base[0]['agents']}: success in training, by {symbol}"] = {
            label: seed_curves(folder, chosen, "success") for label, chosen in lines.items()
        }
    plot_bands(curves, out / "fig5.png", 3)
    header = ["λ", "success, %", "paired change", "episodes to 80%", "paired change"]
    return KEY + "\n" + table(header, rows)


FIG4 = Study(lambda quick, _: {"stable": stable_runs(quick)}, fig4_report)
FIG5 = Study(fig5_sweeps, fig5_report)
