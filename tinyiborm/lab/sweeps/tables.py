"""Scores over seeds, as Markdown tables. Sweeps and studies both use these functions."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from tinyiborm.common.intervals import mean_interval

KEY = (
    "A score is the mean over seeds, with the lowest and the highest seed in parentheses.\n"
    "A difference is paired by seed, and ± gives its 95% interval.\n"
)
PERCENT = ("_rate", "_accuracy")  # A measure whose name ends like this is shown in percent.

Result = dict[str, Any]  # one run's settings and scores
Arms = dict[str, list[Result]]  # a label -> the runs of its seeds
Columns = Mapping[str, tuple[Arms, str]]  # a heading -> some arms, and the measure to show
Seeds = dict[int, float]  # a seed -> its score


class Rows(list[Result]):
    """A list of rows, which a notebook shows as their report."""

    def __init__(self, rows: Iterable[Result], report: str) -> None:
        super().__init__(rows)
        self.report = report

    def _repr_markdown_(self) -> str:
        return self.report


def is_rate(measure: str) -> bool:
    return measure.partition(" with ")[0].endswith(PERCENT)


def matching(results: Iterable[Result], **where: Any) -> list[Result]:
    return [r for r in results if all(r.get(name) == value for name, value in where.items())]


def by_seed(results: Iterable[Result], measure: str) -> Seeds:
    return {r["seed"]: r[measure] for r in results if r.get(measure) is not None}


def paired(ours: Seeds, theirs: Seeds) -> list[float]:
    return [ours[seed] - theirs[seed] for seed in ours if seed in theirs]


def number(value: float, scores: Iterable[float], measure: str, sign: str = "") -> str:
    """Format a score.

    A rate is shown in percent. Any other score gets as many decimals as give the largest of
    `scores` three significant digits.
    """
    digits = max(0, 3 - math.ceil(math.log10(max(map(abs, scores)) or 1)))
    if is_rate(measure):
        value, digits = 100 * value, 1
    return f"{round(value, digits) + 0.0:{sign}.{digits}f}"  # Adding 0.0 turns -0.0 into 0.0.


def cell(values: Sequence[float], measure: str = "") -> str:
    """The mean, and the range of the seeds if there are several: 93.0 (91.0 to 95.0)."""
    if not len(values):
        return "–"
    mean, low, high = (number(of(values), values, measure) for of in (fmean, min, max))
    return f"{mean} ({low} to {high})" if len(values) > 1 else mean


def difference(ours: Seeds, theirs: Seeds, measure: str = "") -> str:
    """Ours minus theirs, paired by seed, with its 95% interval: +1.0 ± 2.0."""
    if not (differences := paired(ours, theirs)):
        return "–"
    scores = [*ours.values(), *theirs.values()]
    mean, half = mean_interval(differences)
    interval = f" ± {number(half, scores, measure)}" if len(differences) > 1 else ""
    return number(mean, scores, measure, "+") + interval


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    def line(cells: Sequence[Any]) -> str:
        texts = (" ".join(str(text).split()) for text in cells)
        escaped = (re.sub(r"[\\|<>\[\]*`$]", r"\\\g<0>", text) for text in texts)
        return f"| {' | '.join(escaped)} |\n"

    return line(header) + line(["---"] * len(header)) + "".join(map(line, rows))


def heading(measure: str) -> str:
    return measure + ", %" * is_rate(measure)


def by_measure(arms: Arms, *measures: str) -> Columns:
    """A column for each measure."""
    return {heading(measure): (arms, measure) for measure in measures}


def by_setting(arms: Arms, measure: str, name: str, form: str = "{}") -> Columns:
    """A column for each value that the setting `name` takes."""
    columns = {}
    for value in dict.fromkeys(run[name] for runs in arms.values() for run in runs):
        chosen = {label: matching(runs, **{name: value}) for label, runs in arms.items()}
        columns[form.format(value)] = chosen, measure
    return columns


def compared(title: str, columns: Columns, pairs: Iterable[tuple[str, str]] = ()) -> str:
    """A table with a row for each arm, and then a row for the difference within each pair."""
    rows = []
    for label in dict.fromkeys(label for arms, _ in columns.values() for label in arms):
        found = [(by_seed(arms.get(label, []), m), m) for arms, m in columns.values()]
        seeds = max(len(scores) for scores, _ in found)
        rows.append([label, seeds, *(cell([*scores.values()], m) for scores, m in found)])
    for ours, theirs in pairs:
        cells = [
            difference(by_seed(arms[ours], m), by_seed(arms[theirs], m), m)
            for arms, m in columns.values()
        ]
        rows.append([f"{ours} − {theirs}", "", *cells])
    return table([title, "seeds", *columns], rows)
