"""The paper's Table 1 and Figures 4 and 5, and two of its claims on twenty seeds."""

from pathlib import Path
from statistics import fmean

import numpy as np

from tinyiborm.common.intervals import mean_interval
from tinyiborm.lab.evaluation import evaluate
from tinyiborm.lab.plots.curves import has_logged
from tinyiborm.lab.runs import Run
from tinyiborm.lab.studies.study import Lab, Settings
from tinyiborm.lab.sweeps.grid import Job
from tinyiborm.lab.sweeps.jobs import train_and_score
from tinyiborm.lab.sweeps.tables import (
    Arms,
    Result,
    by_measure,
    by_seed,
    by_setting,
    compared,
    paired,
    table,
)

METHODS: Settings = {algo: {"algo": algo} for algo in ("smadqn", "smadron", "iborm")}
LEADS = [("iborm", "smadqn"), ("iborm", "smadron")]
OTHER_LAMBDAS = {1: [1.0, 100.0], 2: [0.0, 1.0, 100.0], 3: [0.0, 10.0, 1000.0]}
WINDOW = 200  # episodes
SPEED = f"""\
`episodes_to_80` counts the episodes until success in training, over {WINDOW} episodes, first
reaches 80%. A run that never gets there counts with its whole length.
"""
MEASURES = ("episodes_to_80", "success_area", "success_rate")
FAILS, OPEN, HOLDS = VERDICTS = "doesn't hold", "can't tell", "holds"
RULE = """\
`success_area` is the mean success of the whole training. IBORM's lead is worth having from a tenth
of its episodes, 0.05 of area, or 2 points of success in the test. A lead **doesn't hold** if its
95% interval rules that much out. Otherwise it **holds** if the interval lies above zero, and we
**can't tell** if not. A claim needs its lead over both rivals.
"""


def speed(folder: Path) -> Result:
    """The episodes that a diverged run didn't play count as lost."""
    run, episodes, wins = Run.open(folder), np.zeros(1), np.zeros(1)
    if has_logged(folder):
        metrics = run.metrics()
        episodes = np.append(0, metrics["episodes"])
        wins = np.append(0, np.cumsum(metrics["success"] * np.diff(episodes)))
    recent = wins - np.interp(episodes - WINDOW, episodes, wins)
    total = run.settings["episodes"]
    reached = np.append(episodes[recent >= 0.8 * WINDOW - 1e-6], total)
    return {"episodes_to_80": float(reached[0]), "success_area": float(wins[-1] / total)}


def work(job: Job, folder: Path) -> Result:
    return train_and_score(job, folder) | speed(folder)


def team_sizes(lab: Lab) -> list[int]:
    """Large teams learn nothing in a quick run."""
    return [3, 4] if lab.quick else [3, 4, 5, 6, 7]


def table1(lab: Lab) -> list[str]:
    """The paper's Table 1"""
    sizes = team_sizes(lab)
    arms = lab.train("stable", METHODS, range(5), work, agents=sizes)
    arms["rank, a script"] = [evaluate("rank", agents=n) | {"seed": 0} for n in sizes]
    as_printed = {"iborm": {"preset": "paper", "agents": sizes[::2]}}
    paper = lab.train("paper", as_printed, range(3), work)
    return [
        compared("success, %", by_setting(arms, "success_rate", "agents", "N={}"), LEADS),
        compared("steps over optimal", by_setting(arms, "steps_over_optimal", "agents", "N={}")),
        compared("with --preset paper", by_setting(paper, "success_rate", "agents", "N={}")),
    ]


def fig4(lab: Lab) -> list[str]:
    """The paper's Figure 4: the speed of learning"""
    arms = lab.train("stable", METHODS, range(5), work, agents=team_sizes(lab))
    columns = by_setting(arms, "episodes_to_80", "agents", "N={}")
    panels = {title: chosen for title, (chosen, _) in columns.items()}
    lab.draw("fig4.png", panels, "success", "mean_return")
    return [SPEED, compared("episodes_to_80", columns, LEADS)]


def fig5(lab: Lab) -> list[str]:
    """The paper's Figure 5: one λ at a time is changed from 10, 0.001 and 0.1"""
    base, agents = "the paper's", team_sizes(lab)[-2]
    changes = {
        f"λ{n} = {value:g}": {f"lambda{n}": value}
        for n, values in OTHER_LAMBDAS.items()
        for value in values
    }
    arms = lab.train("lambdas", {base: {}} | changes, range(3), work, agents=agents)
    panels = {
        f"λ{n}": {label: runs for label, runs in arms.items() if label.startswith((base, f"λ{n}"))}
        for n in OTHER_LAMBDAS
    }
    lab.draw("fig5.png", panels, "success")
    columns = by_measure(arms, "success_rate", "episodes_to_80")
    return [SPEED, compared(f"N={agents}", columns, [(label, base) for label in changes])]


def verdict(arms: Arms, rival: str, measure: str) -> str:
    ours, theirs = by_seed(arms["iborm"], measure), by_seed(arms[rival], measure)
    if measure == "episodes_to_80":  # Fewer are better.
        leads, worth = paired(theirs, ours), fmean(ours.values() or [0]) / 10
    else:
        leads, worth = paired(ours, theirs), 0.05 if measure == "success_area" else 0.02
    mean, half = mean_interval(leads)
    return FAILS if mean + half < worth else HOLDS if mean - half > 0 else OPEN


def verdicts(lab: Lab) -> list[str]:
    """Two of the paper's claims, on twenty seeds"""
    *_, smaller, large = team_sizes(lab)
    without: Settings = {f"without λ{n}": {f"lambda{n}": 0.0} for n in (2, 3)}
    methods = lab.train("stable", METHODS, range(20), work, agents=large)
    terms = lab.train("stable", {"iborm": {}}, range(20), work, agents=smaller)
    terms |= lab.train("lambdas", without, range(20), work, agents=smaller)
    claims = {
        f"IBORM beats its baselines at N={large}": methods,
        f"Both information terms are needed at N={smaller}": terms,
    }
    lab.draw("verdicts.png", {f"N={large}": methods, f"N={smaller}": terms}, "success")
    parts = [SPEED, RULE]
    for claim, arms in claims.items():
        columns, rivals = by_measure(arms, *MEASURES), [arm for arm in arms if arm != "iborm"]
        found = {f"lead over {r}": [verdict(arms, r, m) for m in MEASURES] for r in rivals}
        found["the claim"] = [
            min(both, key=VERDICTS.index) for both in zip(*found.values(), strict=True)
        ]
        parts.append(compared(claim, columns, [("iborm", rival) for rival in rivals]))
        parts.append(table(["verdict", *columns], ([label, *row] for label, row in found.items())))
    return parts
