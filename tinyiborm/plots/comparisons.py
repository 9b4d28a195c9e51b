"""Figures that compare runs over seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.common.intervals import Range, seed_interval
from tinyiborm.plots.canvas import binned, legend_below, panels, plain, save

BAND_KEY = "lines: mean over seeds; bands: lowest to highest seed"

Seeds = Mapping[str, Sequence[float]]  # a label -> each seed's value
Band = tuple[Array, Array]  # how far training had got, and a row of values for each seed


def _seeds(axis: Any, values: Seeds, limits: Range | None) -> None:
    seen = [value for seeds in values.values() for value in seeds]
    for row, seeds in enumerate(values.values()):
        if len(seeds) > 1:
            axis.plot(np.mean(seeds), row, "D", color="black", markersize=4)
        if interval := seed_interval(seeds, limits or (min(seen, default=0), max(seen, default=0))):
            axis.plot(interval, [row, row], "|-", color="black")
        axis.plot(seeds, np.full(len(seeds), row + 0.25), "o", alpha=0.6, markersize=4, color="C0")
    axis.set_yticks(range(len(values)), map(plain, values), fontsize=8)
    axis.set_ylim(len(values) - 0.4, -0.6)
    axis.set_xlabel("dots: seeds; diamond: mean; bar, if any: its 95% interval", fontsize=8)


def plot_seeds(
    measures: Mapping[str, Seeds], out: Path, limits: Mapping[str, Range] | None = None
) -> None:
    """A panel for each measure, and a line in it for each label.

    No bar leaves a measure's `limits`, which are by default the extremes of its panel.
    """
    labels = [label for values in measures.values() for label in values]
    width = 4.5 + 0.07 * max(map(len, labels))
    height = min(60, 1.2 + 0.28 * max(map(len, measures.values())))
    figure, axes = panels(len(measures), 2, size=(width, height))
    for axis, (title, values) in zip(axes, measures.items(), strict=True):
        _seeds(axis, values, (limits or {}).get(title))
        axis.set_title(title, fontsize=10)
        if "difference" in title:
            axis.axvline(0, color="C3", linewidth=1)
    save(figure, out)


def over_seeds(tables: Sequence[Arrays], column: str) -> Band:
    """A column of each run's metrics, on one axis. A run that diverged stays level."""
    curves = [binned(next(iter(t.values())), t[column]) for t in tables if column in t]
    if not (curves := [curve for curve in curves if len(curve[0])]):
        return np.zeros(0), np.zeros((1, 0))
    axis = max((x for x, _ in curves), key=lambda x: x[-1])
    return axis, np.array([np.interp(axis, x, y) for x, y in curves])


def draw_band(axis: Any, band: Band, number: int) -> Any:
    """The mean as a line, and a band from the lowest seed to the highest."""
    (x, seeds), colour = band, f"C{number % 10}"
    style = "." * (len(x) < 20) + ("-", "--", ":", "-.")[number // 10 % 4]
    axis.fill_between(x, seeds.min(0), seeds.max(0), color=colour, alpha=0.18, linewidth=0)
    axis.locator_params("x", nbins=5)
    return axis.plot(x, seeds.mean(0), style, color=colour)[0]


def plot_bands(
    curves: Mapping[str, Mapping[str, Band]], out: Path, columns: int, unit: str = "episodes"
) -> None:
    """{panel: {label: its band}}. Panels with the same labels share a legend."""
    alike = len({tuple(bands) for bands in curves.values()}) == 1
    figure, axes = panels(len(curves), columns, size=(3.5, 2.7 if alike else 3.7))
    for axis, (title, bands) in zip(axes, curves.items(), strict=True):
        lines = {label: draw_band(axis, bands[label], n) for n, label in enumerate(bands)}
        axis.set_title(plain(title), fontsize=10)
        axis.set_xlabel(unit)
        if not alike:
            legend_below(axis, lines)
    if alike:
        legend_below(figure, lines, BAND_KEY)
    save(figure, out)
