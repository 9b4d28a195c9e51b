"""Two claims of the paper that a few seeds can't settle, each on 20 seeds."""

from pathlib import Path
from statistics import fmean

from tinyiborm.common.intervals import Range, seed_interval
from tinyiborm.plots.comparisons import plot_bands
from tinyiborm.studies.learning_speed import add_speed, speed_cell
from tinyiborm.studies.study import METHODS, Results, Study, runs
from tinyiborm.studies.sweep import seed_curves
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import Result
from tinyiborm.sweeps.summaries import by_seed, cell, matching, table
from tinyiborm.sweeps.tables import KEY, difference, paired, possible_difference

SEEDS = 20
MEASURES = {
    "episodes_to_80": "episodes to 80%",
    "success_area": "area under the curve",
    "success_rate": "test success, %",
}
SHARE_OF_EPISODES, WORTH = 0.1, {"success_area": 0.05, "success_rate": 0.02}
HOLDS, FAILS, OPEN = "holds", "doesn't hold", "can't tell"
RULE = f"""\
A lead is IBORM's advantage, paired by seed: fewer episodes until success in training first
reaches 80%, more area under that curve (the mean success of the whole run), or more success in
the test. A lead is worth having from {SHARE_OF_EPISODES:.0%} of IBORM's episodes, \
{WORTH["success_area"]} of area, or {100 * WORTH["success_rate"]:g} points
of success. It **doesn't hold** if its 95% interval rules that much out. Otherwise it **holds** if
the interval lies above zero, and we **can't tell** if not. A claim needs its lead over both rivals.
"""


def team_sizes(quick: bool) -> tuple[int, int]:
    """For the methods, and for the λs. Large teams learn nothing in a quick run."""
    return (4, 3) if quick else (7, 6)


def sweeps(quick: bool, _: Results) -> dict[str, list[Job]]:
    """In the folders of table1 and fig5, whose runs are among these."""
    large, smaller = team_sizes(quick)
    return {
        "stable": runs(quick, SEEDS, algo=METHODS, agents=large)
        + runs(quick, SEEDS, agents=smaller),
        "lambdas": runs(quick, SEEDS, agents=smaller, lambda2=0.0)
        + runs(quick, SEEDS, agents=smaller, lambda3=0.0),
    }


def verdict(interval: Range | None, worth: float) -> str:
    if interval is None:
        return OPEN
    return FAILS if interval[1] < worth else HOLDS if interval[0] > 0 else OPEN


def lead(iborm: list[Result], rival: list[Result], measure: str) -> tuple[str, str]:
    """IBORM's lead as a cell, and the verdict on it."""
    ours, theirs = by_seed(iborm, measure), by_seed(rival, measure)
    if measure in WORTH:
        worth = WORTH[measure]
    else:
        worth = SHARE_OF_EPISODES * fmean(ours.values() or [0])
        ours, theirs = theirs, ours  # fewer is better
    limits = possible_difference([*ours.values(), *theirs.values()], measure)
    interval = seed_interval(paired(ours, theirs), limits)
    return difference(ours, theirs, measure), verdict(interval, worth)


def report(results: Results, out: Path) -> str:
    for name in results:
        add_speed(results[name], out / name)
    smaller, large = sorted({result["agents"] for result in results["stable"]})

    def arm(sweep: str, **where: object) -> tuple[Path, list[Result]]:
        return out / sweep, matching(results[sweep], **where)

    claims = {
        f"IBORM beats its baselines at N={large}": {
            algo: arm("stable", algo=algo, agents=large) for algo in reversed(METHODS)
        },
        f"Both MI terms are needed at N={smaller}": {
            "iborm": arm("stable", agents=smaller),
            "iborm with λ2 = 0": arm("lambdas", lambda2=0),
            "iborm with λ3 = 0": arm("lambdas", lambda3=0),
        },
    }
    overall, tables = [], []
    for claim, arms in claims.items():
        rows = [
            [label, speed_cell(chosen), cell(chosen, "success_area"), cell(chosen, "success_rate")]
            for label, (_, chosen) in arms.items()
        ]
        found: dict[str, set[str]] = {measure: set() for measure in MEASURES}
        for rival in list(arms)[1:]:
            leads = {m: lead(arms["iborm"][1], arms[rival][1], m) for m in MEASURES}
            rows.append([f"lead over {rival}", *map(": ".join, leads.values())])
            for measure, (_, word) in leads.items():
                found[measure].add(word)
        weakest = (min(words, key=[FAILS, OPEN, HOLDS].index) for words in found.values())
        overall.append([claim, *weakest])
        tables.append(table([claim, *MEASURES.values()], rows))
    curves = {
        f"N={n}: success in training": {
            label: seed_curves(*chosen, "success") for label, chosen in arms.items()
        }
        for n, arms in zip((large, smaller), claims.values(), strict=True)
    }
    plot_bands(curves, out / "verdicts.png", 2)
    return "\n".join([RULE, table(["claim", *MEASURES.values()], overall), KEY, *tables])


VERDICTS = Study(sweeps, report)
