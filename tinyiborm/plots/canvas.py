"""Figures without a screen, saved whole or not at all."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.files import replacing

FORMATS = (".png", ".svg", ".pdf")


def check_suffix(out: str | Path, *suffixes: str) -> None:
    if Path(out).suffix.lower() not in suffixes:
        raise UserError(f"--out must end in {' or '.join(suffixes)}, not {out}")


def new_figure(width: float = 4, height: float = 4) -> Any:
    from matplotlib.figure import Figure  # here, since it takes longer to load than all the rest

    return Figure((width, height), layout="constrained")


def panels(
    count: int, columns: int = 3, size: tuple[float, float] = (4.2, 3.1)
) -> tuple[Any, list[Any]]:
    columns = max(1, min(columns, count))
    rows = max(1, -(-count // columns))
    figure = new_figure(size[0] * columns, size[1] * rows)
    axes = [figure.add_subplot(rows, columns, 1 + index) for index in range(count)]
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.25)
    return figure, axes


def plain(text: str) -> str:
    """Keeps a user's words from being read as mathematics, or hidden from a legend."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def binned(x: Array, y: Array, bins: int = 50) -> tuple[Array, Array]:
    """Means over runs of neighbouring rows, skipping empty cells."""
    filled = np.isfinite(y)
    parts = np.array_split(np.flatnonzero(filled), max(1, min(bins, filled.sum())))
    points = [(x[part].mean(), y[part].mean()) for part in parts if len(part)]
    return np.array([x for x, _ in points]), np.array([y for _, y in points])


def legend_below(owner: Any, lines: Mapping[str, Any], title: str | None = None) -> None:
    """Under a figure or an axis, where it hides no curve. The figure grows to make room."""
    figure = owner.figure
    whole = owner is figure
    inches = figure.get_figwidth() / (1 if whole else owner.get_gridspec().ncols)
    needed = 0.7 + 0.075 * max(map(len, lines))  # for one entry
    columns = max(1, min(len(lines), int(inches / needed)))
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4}
    owner.legend(
        lines.values(),
        map(plain, lines),
        **{"loc": "outside lower center"} if whole else place,
        ncols=columns,
        title=title,
        frameon=False,
        fontsize=9,
        title_fontsize=9,
    )
    if whole:
        rows = -(-len(lines) // columns) + bool(title)
        figure.set_size_inches(max(inches, needed), figure.get_figheight() + 0.2 * rows)


def save(figure: Any, out: str | Path) -> None:
    check_suffix(out, *FORMATS)
    with replacing(Path(out)) as file:
        figure.savefig(file, format=Path(out).suffix[1:].lower(), dpi=100)
