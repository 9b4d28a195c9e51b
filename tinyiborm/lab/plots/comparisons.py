"""Figures that compare runs over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinyiborm.common import Array
from tinyiborm.common.intervals import mean_interval
from tinyiborm.lab.plots.canvas import legend_below, new_figure, panels, plain

MOST_LINES = 100  # the most arms that one panel of `plot_seeds` shows


class Band(NamedTuple):
    x: Array
    seeds: Array  # (seeds, points): each seed's values
    interval: Array | None = None  # (2, points): the ends of the mean's 95% interval


def plot_seeds(measures: Mapping[str, Mapping[str, Sequence[float]]]) -> Any:
    """Draw each seed's score as a dot. `measures` is {title: {label: each seed's score}}.

    A panel of differences also shows the 95% interval of each mean.
    """
    width = 4.5 + 0.07 * max(len(label) for lines in measures.values() for label in lines)
    height = 1.2 + 0.28 * min(MOST_LINES, max(map(len, measures.values())))
    figure, axes = panels(len(measures), 2, size=(width, height))
    for axis, (title, lines) in zip(axes, measures.items(), strict=True):
        labels, paired = list(lines)[:MOST_LINES], "difference" in title
        for row, label in enumerate(labels):
            mean, half = mean_interval(lines[label])
            axis.errorbar(mean, row, xerr=half if paired else None, fmt="kD", markersize=4)
            axis.plot(lines[label], [row + 0.25] * len(lines[label]), "C0o", alpha=0.6, ms=4)
        if paired:
            axis.axvline(0, color="C3", linewidth=1)
        axis.set_yticks(range(len(labels)), map(plain, labels), fontsize=8)
        axis.set_ylim(len(labels) - 0.4, -0.6)
        axis.set_xlabel("dots: seeds; diamond: mean" + "; bar: 95% interval" * paired, fontsize=8)
        cut = f" (the first {MOST_LINES})" * (len(lines) > MOST_LINES)
        axis.set_title(plain(title) + cut, fontsize=10)
    return figure


def plot_bands(
    curves: Mapping[tuple[str, str], Mapping[str, Band]], columns: int, spare: int = 0
) -> Any:
    """Draw a panel of curves for each entry of `curves`, and then `spare` empty panels.

    `curves` is {(title, unit of the x axis): {label: band}}.
    """
    figure, axes = panels(len(curves) + spare, columns)
    labels = list(dict.fromkeys(label for bands in curves.values() for label in bands))
    lines, keys = {}, {}
    for axis, ((title, unit), bands) in zip(axes, curves.items(), strict=False):
        for label, band in bands.items():
            x, seeds, interval = Band(*band)
            number = labels.index(label)
            colour, dashes = f"C{number % 10}", ("-", "--", ":", "-.")[number // 10 % 4]
            (lines[label],) = axis.plot(x, seeds.mean(0), "." * (len(x) < 15) + dashes, c=colour)
            covered = seeds if interval is None else np.vstack([seeds, interval])
            low, high = covered.min(0), covered.max(0)
            axis.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
            if len(seeds) > 1:
                keys["lines: mean over seeds; bands: lowest to highest seed"] = True
            if interval is not None:
                keys["in tests, a band covers the 95% interval of the mean score"] = True
        axis.set_title(plain(title), fontsize=10)
        axis.set_xlabel(plain(unit))
        axis.locator_params("x", nbins=5)
    if lines:
        legend_below(figure, lines, "\n".join(keys) or None)
    return figure


def plot_against_ceilings(
    bands: Mapping[str, Band], ceilings: Mapping[str, float], x_label: str, y_label: str
) -> Any:
    """Draw bands over a logarithmic x axis, with a horizontal line for each reference score."""
    figure = plot_bands({("", x_label): bands}, columns=1)
    figure.set_size_inches(6.4, 4.4)
    axis, x = figure.axes[0], next(iter(bands.values())).x
    axis.set(xscale="log", ylabel=y_label)
    axis.set_xticks(x, [f"{value:,}" for value in x])
    axis.minorticks_off()
    for label, level in ceilings.items():
        axis.axhline(level, color="0.4", linestyle=":", linewidth=1)
        axis.annotate(label, (1.01, level), xycoords=("axes fraction", "data"), size=8, va="center")
    return figure


def plot_matrix(labels: list[str], scores: list[float], texts: list[str], title: str) -> Any:
    """Draw a square matrix, given row by row. With over 25 rows, the cells' texts are left out."""
    count, margin = len(labels), 1 + 0.075 * max(map(len, labels))
    side = min(12, 1 + 0.45 * count) + margin
    axis = new_figure(side + 0.6, side).add_subplot()
    image = axis.imshow(np.reshape(scores, (count, count)), cmap="viridis")
    for index, (score, text) in enumerate(zip(scores, texts, strict=True) if count <= 25 else ()):
        colour = "black" if image.norm(score) > 0.6 else "white"
        axis.text(index % count, index // count, text, c=colour, ha="center", va="center", size=8)
    axis.set_xticks(range(count), map(plain, labels), rotation=45, ha="right", size=9)
    axis.set_yticks(range(count), map(plain, labels), size=9)
    axis.set(title=title, xlabel="in the other seats", ylabel="in one seat")
    axis.figure.colorbar(image, shrink=0.6)
    return axis.figure
