"""Helpers that make figures without a screen, and save each file completely or not at all."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tinyiborm.common import UserError
from tinyiborm.common.files import replacing
from tinyiborm.common.settings import checked

FORMATS = (".png", ".svg", ".pdf")


@dataclass
class Picture:
    """A .png or a .gif file's contents, which a notebook shows when a cell ends with it."""

    format: str
    data: bytes = field(repr=False)

    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {f"image/{self.format}": self.base64()}


def check_suffix(out: str | Path, *suffixes: str) -> None:
    if Path(out).suffix.lower() not in suffixes:
        raise UserError(f"--out must end in {' or '.join(suffixes)}, not {out}")


def suffixes(pictures: str, stem: Path) -> list[str]:
    """The formats to write: the requested format, and any in which an older picture exists."""
    checked("pictures", pictures, str, *(suffix[1:] for suffix in FORMATS))
    return [s for s in FORMATS if s[1:] == pictures or stem.with_suffix(s).exists()]


def new_figure(width: float = 4, height: float = 4) -> Any:
    from matplotlib.figure import Figure  # Matplotlib loads slowly, so it is imported on first use.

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
    """Escape a user's text. Matplotlib reads $ as mathematics, and hides labels like _this."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def legend_below(figure: Any, lines: Mapping[str, Any], title: str | None = None) -> None:
    """Put the legend under the panels, where it hides no curve. The figure grows to make room."""
    entry_inches = 0.7 + 0.075 * max(map(len, lines))
    width = max(figure.get_figwidth(), entry_inches)
    columns = min(len(lines), int(width / entry_inches))
    style = {"ncols": columns, "frameon": False, "fontsize": 9, "title_fontsize": 9}
    figure.legend(
        lines.values(), map(plain, lines), loc="outside lower center", title=title, **style
    )
    rows = -(-len(lines) // columns) + len((title or "").splitlines())
    figure.set_size_inches(width, figure.get_figheight() + 0.2 * rows)


def save(figure: Any, out: str | Path) -> None:
    from matplotlib import rc_context

    check_suffix(out, *FORMATS)
    # Publishers refuse the Type 3 fonts that a PDF would have by default. 42 is TrueType.
    with replacing(Path(out)) as file, rc_context({"pdf.fonttype": 42}):
        figure.savefig(file, format=Path(out).suffix[1:].lower(), dpi=100)


def picture(figure: Any, out: str | Path | None) -> Picture:
    """The figure as a picture for a notebook. If `out` is given, the figure is also saved there."""
    if out:
        save(figure, out)
    figure.savefig(png := io.BytesIO(), format="png", dpi=100)
    return Picture("png", png.getvalue())
