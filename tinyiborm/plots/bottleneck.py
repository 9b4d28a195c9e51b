"""The pictures of the bottleneck study. A method has the same colour in both."""

from pathlib import Path

import numpy as np

from tinyiborm.plots.canvas import legend_below, panels, save
from tinyiborm.sweeps.jobs import Result
from tinyiborm.sweeps.summaries import by_seed

Arms = dict[str, list[Result]]  # a method's name -> its seeds
COLOURS = {
    "blind": "grey",
    "raw behaviour": "C5",
    "smadron": "C0",
    "iborm": "C3",
    "smadron, weight decay": "C1",
    "iborm-vib": "C2",
    "smadron, defaults": "C4",
}


def _seeds(results: list[Result], measure: str) -> list[float]:
    """NaN, which draws nothing, if no run has the measure."""
    return list(by_seed(results, measure).values()) or [np.nan]


def plot_badges(by_badges: dict[int, Arms], out: Path) -> None:
    figure, axes = panels(2, size=(4.8, 3.6))
    measures = (
        ("success_rate", 100, "success, %"),
        ("steps_over_optimal", 1, "steps over optimal"),
    )
    counts, lines = list(by_badges), {}
    for axis, (measure, unit, label) in zip(axes, measures, strict=True):
        for name in by_badges[counts[0]]:
            seeds = [unit * np.array(_seeds(arms[name], measure)) for arms in by_badges.values()]
            low, mean, high = ([of(each) for each in seeds] for of in (np.min, np.mean, np.max))
            (lines[name],) = axis.plot(counts, mean, "o-", color=COLOURS[name], markersize=4)
            axis.fill_between(counts, low, high, color=COLOURS[name], alpha=0.15, linewidth=0)
        axis.set(xlabel="badges", ylabel=label, xticks=counts)
    legend_below(figure, lines, "lines: means; bands: from the lowest seed to the highest")
    save(figure, out)


def plot_information_plane(by_title: dict[str, Arms], out: Path) -> None:
    figure, axes = panels(len(by_title), size=(3.4, 3.4))
    dots = {}
    for axis, (title, arms) in zip(axes, by_title.items(), strict=True):
        for name, results in arms.items():
            point = [_seeds(results, f"{about}_information") for about in ("observation", "action")]
            (dots[name],) = axis.plot(*point, "o", color=COLOURS[name], alpha=0.7, markersize=5)
        axis.set(title=title, xlabel="I(observation; z + noise), nats")
        axis.sharex(axes[0])
        axis.sharey(axes[0])
    axes[0].set_ylabel("I(z + noise; action), nats")
    axes[0].autoscale()
    legend_below(figure, dots, "a dot for each seed; up and to the left is better")
    save(figure, out)
