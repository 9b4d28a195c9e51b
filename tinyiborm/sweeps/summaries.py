"""A sweep's results as Markdown: each seed, means over seeds, and paired differences."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import Any

from tinyiborm.experiments.plans import TASK_OPTIONS
from tinyiborm.methods import find_method
from tinyiborm.sweeps.grid import as_words
from tinyiborm.sweeps.jobs import Result
from tinyiborm.sweeps.tables import KEY, Seeds, difference, escaped, paired, shown, table

SCORES = ("team_return", "success_rate", "win_rate")  # what methods are compared by
EXTRAS = ("steps_over_optimal",)


def matching(results: Iterable[Result], **where: Any) -> list[Result]:
    return [r for r in results if all(r.get(name) == value for name, value in where.items())]


def by_seed(results: Iterable[Result], measure: str, **where: Any) -> dict[int, float]:
    chosen = matching(results, **where)
    return {r["seed"]: r[measure] for r in chosen if r.get(measure) is not None}


def cell(results: Iterable[Result], measure: str, **where: Any) -> str:
    return shown(list(by_seed(results, measure, **where).values()), measure)


def among(results: list[Result], measures: Iterable[str]) -> list[str]:
    return [name for name in measures if any(name in result for result in results)]


def _varied_within(results: list[Result]) -> set[str]:
    """The settings in which runs of one method differ. A user's method may have its own."""
    varied = set()
    for algo in {result["algo"] for result in results}:
        own = [result for result in results if result["algo"] == algo]
        names = find_method(algo).config_type.settings().keys() - {"seed"}
        varied |= {name for name in names if len({r.get(name) for r in own}) > 1}
    return varied


def _varied_tasks(results: list[Result]) -> set[str]:
    return {name for name in TASK_OPTIONS if len({r[name] for r in results if name in r}) > 1}


def groups(results: list[Result]) -> dict[str, list[Result]]:
    """Runs that differ only in their seed, under a label that says what sets them apart."""
    names, grouped = _varied_tasks(results) | _varied_within(results), defaultdict(list)
    for result in results:
        parts = (as_words(name, result[name]) for name in sorted(names & result.keys()))
        grouped[" ".join(filter(None, [result["algo"], *parts]))].append(result)
    return grouped


def differences(results: list[Result], score: str) -> dict[str, tuple[Seeds, Seeds]]:
    """Between every two methods, on the same task and with the same value of what was swept."""
    tasks, swept, found = _varied_tasks(results), _varied_within(results), {}
    methods: dict[str, dict[str, list[Result]]] = defaultdict(dict)
    for label, runs in groups(results).items():
        methods[runs[0]["algo"]][label] = runs
    for ours, theirs in combinations(methods.values(), 2):
        shared = swept.intersection(*(next(iter(arms.values()))[0] for arms in (ours, theirs)))
        names, rivals = sorted(tasks | shared), defaultdict(list)
        for label, runs in theirs.items():
            rivals[tuple(map(runs[0].get, names))].append(label)
        for label, runs in ours.items():
            for rival in rivals[tuple(map(runs[0].get, names))]:
                found[f"{label} − {rival}"] = by_seed(runs, score), by_seed(theirs[rival], score)
    return {label: pair for label, pair in found.items() if paired(*pair)}


def hindsight_note(results: list[Result]) -> str:
    """It can decide whether a method learns at all, so every report says how it was set."""
    values, methods = defaultdict(set), defaultdict(list)
    for result in results:
        if "hindsight" in result:
            values[result["algo"]].add("on" if result["hindsight"] else "off")
    for algo, used in values.items():
        methods[used.pop() if len(used) == 1 else "as labelled"].append(escaped(algo))
    parts = "; ".join(f"{how} for {', '.join(algos)}" for how, algos in methods.items())
    return f"Hindsight is {parts}.\n" if parts else ""


def summary(results: list[Result]) -> str:
    scores, rows = among(results, SCORES), []
    measures = scores + among(results, EXTRAS)
    lengths = ["trained_for"] * (len({result.get("trained_for") for result in results}) > 1)
    for label, runs in groups(results).items():
        score = [*among(runs, scores), ""][0]
        each = (
            f"{run['seed']}: {cell([run], score)}"
            + (run["status"] != "ok") * f" ({run['status'].partition(':')[0]})"
            for run in sorted(runs, key=lambda run: run["seed"])
        )
        cells = [*(runs[0].get(name, "–") for name in lengths), *(cell(runs, m) for m in measures)]
        rows.append([label, *cells, "; ".join(each)])
    parts = [KEY + hindsight_note(results), table(["run", *lengths, *measures, "each seed"], rows)]
    for score in scores:
        if pairs := differences(results, score):
            cells = [[label, difference(*pair, score)] for label, pair in pairs.items()]
            parts.append(table(["paired by seed", f"difference in {score}"], cells))
    if failed := [[r["run"], r["status"]] for r in results if r["status"] != "ok"]:
        parts.append(table(["failed run", "cause"], failed))
    return "\n".join(parts)
