"""A sweep's results as Markdown: each seed, means over seeds, and paired differences."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from tinyiborm.experiments.cells import KEY, Seeds, difference, shown
from tinyiborm.experiments.cells import paired as paired
from tinyiborm.experiments.jobs import Result
from tinyiborm.experiments.plans import TASK_OPTIONS
from tinyiborm.methods import METHODS

SETTINGS = {name for method in METHODS.values() for name in method.config_type.settings()}
SETTINGS |= TASK_OPTIONS.keys()
SCORES = ("success_rate", "win_rate", "mean_return")  # the first that a result has is its score


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    def line(cells: Sequence[Any]) -> str:
        plain = (re.sub(r"[\\|<>\[\]*`]", r"\\\g<0>", " ".join(str(c).split())) for c in cells)
        return f"| {' | '.join(plain)} |\n"

    return line(header) + line(["---"] * len(header)) + "".join(map(line, rows))


def by_seed(results: Iterable[Result], measure: str, **where: Any) -> dict[int, float]:
    chosen = (r for r in results if all(r.get(name) == value for name, value in where.items()))
    return {r["seed"]: r[measure] for r in chosen if r.get(measure) is not None}


def cell(results: Iterable[Result], measure: str, **where: Any) -> str:
    return shown(list(by_seed(results, measure, **where).values()), measure)


def score_name(results: list[Result]) -> str:
    return next((name for name in SCORES if any(name in r for r in results)), SCORES[-1])


def varied(results: list[Result]) -> list[str]:
    names = dict.fromkeys(n for r in results for n in r if n in SETTINGS and n != "seed")
    return [name for name in names if len({r[name] for r in results if name in r}) > 1]


def groups(results: list[Result]) -> dict[str, list[Result]]:
    """Runs that differ only in their seed, under a label that says what sets them apart."""
    names, grouped = varied(results), defaultdict(list)
    for result in results:
        parts = [f"{name}={result[name]}" for name in names if name in result]
        grouped[" ".join([result["algo"], *parts])].append(result)
    return grouped


def differences(results: list[Result]) -> dict[str, tuple[Seeds, Seeds]]:
    """Between every two methods that share their other settings."""
    names, score, found = varied(results), score_name(results), {}
    for (left, ours), (right, theirs) in combinations(groups(results).items(), 2):
        a, b = ours[0], theirs[0]
        if a["algo"] != b["algo"] and all(a[n] == b[n] for n in names if n in a and n in b):
            found[f"{left} − {right}"] = by_seed(ours, score), by_seed(theirs, score)
    return found


def summary(results: list[Result]) -> str:
    score, rows = score_name(results), []
    extras = [name for name in ("steps_over_optimal",) if any(name in r for r in results)]
    for label, runs in groups(results).items():
        each = (
            f"{r['seed']}: {cell([r], score)}" + (r["status"] != "ok") * " (failed)" for r in runs
        )
        rows.append([label, *(cell(runs, name) for name in (score, *extras)), "; ".join(each)])
    parts = [KEY]
    parts.append(table(["run", score, *extras, "each seed"], rows))
    if pairs := [[label, difference(*pair, score)] for label, pair in differences(results).items()]:
        parts.append(table(["paired by seed", f"difference in {score}"], pairs))
    if failed := [[r["run"], r["status"]] for r in results if r["status"] != "ok"]:
        parts.append(table(["failed run", "cause"], failed))
    return "\n".join(parts)
