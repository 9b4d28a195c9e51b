"""A score over seeds, as one short cell of a table. No interval leaves the score's range."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from tinyiborm.common.intervals import FEW_SEEDS, Range, camps, seed_interval

KEY = (
    "A cell is a mean over seeds, and ± gives its 95% interval. The seeds themselves follow in "
    "parentheses where they are few, where they fall into two groups, or where the interval "
    "would leave the score's range. Rates are in percent.\n"
)
PERCENT = ("_rate", "_accuracy")  # how the names of such measures end
RANGES = dict.fromkeys((*PERCENT, "_area"), (0, 1)) | {"steps_over_optimal": (1, math.inf)}

Seeds = dict[int, float]


def possible(values: Sequence[float], measure: str) -> Range:
    """What a score is known to be able to be. Of a return or a count, that is what was seen."""
    known = [bound for end, bounds in RANGES.items() if measure.endswith(end) for bound in bounds]
    return min([*known, *values], default=0), max([*known, *values], default=0)


def possible_difference(values: Sequence[float], measure: str) -> Range:
    low, high = possible(values, measure)
    return low - high, high - low


def paired(ours: Seeds, theirs: Seeds) -> list[float]:
    """Differences seed by seed. All runs are scored on the same test tasks."""
    return [ours[seed] - theirs[seed] for seed in ours if seed in theirs]


def shown(values: Sequence[float], measure: str, limits: Range | None = None) -> str:
    """As `KEY` says. `limits` is the score's range, where the measure's name doesn't tell it."""
    if not len(values):
        return "–"
    unit, digits = (100, 1) if measure.endswith(PERCENT) else (1, 2)
    digits = 0 if measure.startswith("episodes") else 3 if measure.endswith("_area") else digits
    low, high = limits or possible(values, measure)

    def rounded(value: float) -> float:
        return round(unit * value, digits) + 0.0  # the sum turns -0.0 into 0.0

    def text(value: float) -> str:
        return f"{rounded(value):.{digits}f}"

    mean = fmean(values)
    if len(set(map(text, values))) == 1:
        return text(mean) + f" (all {len(values)})" * (len(values) > 1)
    if len(values) <= FEW_SEEDS:
        return f"{text(mean)} ({', '.join(map(text, sorted(values)))})"
    groups = camps(values, max(abs(v) for v in (low, high, *values) if math.isfinite(v)))
    seeds = f" ({text(min(values))} to {text(max(values))})"
    if len(groups) == 2:
        seeds = f" ({', '.join(f'{len(group)} near {text(fmean(group))}' for group in groups)})"
    if interval := seed_interval(values, (low, high)):
        half = interval[1] - mean
        room = min(rounded(mean) - rounded(low), rounded(high) - rounded(mean))
        if (
            rounded(half) <= room + 1e-9
        ):  # else rounding both parts up could carry it past the limit
            return f"{text(mean)} ± {text(half)}" + seeds * (len(groups) == 2)
    return text(mean) + seeds


def difference(ours: Seeds, theirs: Seeds, measure: str) -> str:
    """The cell of ours − theirs, paired by seed."""
    limits = possible_difference([*ours.values(), *theirs.values()], measure)
    return shown(paired(ours, theirs), measure, limits)


def escaped(text: Any) -> str:
    return re.sub(r"[\\|<>\[\]*`]", r"\\\g<0>", " ".join(str(text).split()))


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    def line(cells: Sequence[Any]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |\n"

    return line(header) + line(["---"] * len(header)) + "".join(map(line, rows))
