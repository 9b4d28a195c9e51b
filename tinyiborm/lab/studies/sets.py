"""iborm-set on teams of every size and on awkward starts, and with each of its parts removed."""

from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION
from tinyiborm.envs.navigation.awkward import STARTS, awkward_layouts
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.envs.navigation.trials import scripted
from tinyiborm.lab.studies.study import Lab
from tinyiborm.lab.sweeps.grid import Job
from tinyiborm.lab.sweeps.jobs import train_and_score
from tinyiborm.lab.sweeps.tables import Result, compared
from tinyiborm.lab.trained import load

SIZES, AWKWARD_SIZES, ABLATION_SIZES = (3, 4, 5, 6, 7, 20, 50), (3, 7, 20, 50), (7, 20)
RIVALS, MEASURES = ("sinkhorn", "rank"), ("success_rate", "steps_over_optimal")
ABLATIONS: dict[str, dict[str, Any]] = {
    "without rounding, the map or the rule for crowds": {"rounding": False},
    "without the Sinkhorn layer": {"train_rounds": 0, "act_rounds": 0},
    "with Sinkhorn sharp from its first round": {
        "stages": 1,
        "train_rounds": 40,
        "act_rounds": 160,
    },
    "without a cost for distance": {"shaping": 0.0},
    "with a cost for d², not d⁴": {"shaping_power": 2.0},
    "without the bonus for keeping a pick": {"keep_bonus": 0.0},
    "without the entropy bonus": {"entropy": 0.0},
    "without the code z": {"blind": True},
    "without the two information terms": {"lambda2": 0.0, "lambda3": 0.0},
}


def score(player: Any, agents: int, tasks: int, start: str | None = None) -> Result:
    """On the usual test tasks, or on awkward ones with that kind of `start`."""
    trial = NavigationKind().trial(player, tasks, seed=0, agents=agents)
    if start:
        rng = np.random.default_rng([0, EVALUATION])
        trial.layouts = awkward_layouts(rng, tasks, agents, start)
    return trial.scores()


def measured(player: Any, cases: dict[str, Any]) -> Result:
    """For each name, each measure's mean over its arguments of `score`, as NAME_MEASURE."""
    result = {}
    for name, arguments in cases.items():
        scores = [score(player, *each) for each in arguments]
        for measure in MEASURES:  # There are no steps to count where nothing succeeds.
            values = [found[measure] for found in scores if found[measure] is not None]
            result[f"{name}_{measure}"] = fmean(values) if values else None
    return result


def main_scores(player: Any, tasks: int) -> Result:
    """Large teams are slow to score, so they get fewer tasks."""
    usual = {f"n{n}": [(n, tasks if n <= 20 else tasks // 4)] for n in SIZES}
    awkward = {s: [(n, max(1, tasks // (2 * n)), s) for n in AWKWARD_SIZES] for s in STARTS}
    return measured(player, usual) | measured(player, awkward)


def work(job: Job, folder: Path, tasks: int, whole: bool = False) -> Result:
    """Ablations are only compared briefly, with one figure for all awkward starts of 7 agents."""
    status, player = train_and_score(job, folder, episodes=1)["status"], load(folder)
    result = {"status": status, "test_episodes": tasks}
    result |= measured(player, {"brief_awkward": [(7, tasks // 20, start) for start in STARTS]})
    result |= measured(player, {f"brief_n{n}": [(n, tasks // 4)] for n in ABLATION_SIZES})
    return result | (main_scores(player, tasks) if whole else {})


def study(lab: Lab) -> list[str]:
    """iborm-set on teams of every size, on awkward starts, and without each of its parts"""
    tasks = 40 if lab.quick else NavigationKind.test_episodes
    brief, full = partial(work, tasks=tasks), partial(work, tasks=tasks, whole=True)
    whole = lab.train("sets", {"iborm-set": {}}, range(5), full, algo="iborm-set")
    barely = {"after one episode of training": {"episodes": 1}}
    variants = whole | lab.train("sets-ablations", barely, range(5), brief, algo="iborm-set")
    variants |= lab.train("sets-ablations", ABLATIONS, range(3), brief, algo="iborm-set")
    players = whole | {
        name: [main_scores(scripted(name, NavigationKind().make()), tasks) | {"seed": 0}]
        for name in RIVALS
    }

    ablated = {f"N={n}": f"brief_n{n}" for n in ABLATION_SIZES} | {"awkward, N=7": "brief_awkward"}
    tables = [
        (players, {f"N={n}": f"n{n}" for n in SIZES}),
        (players, {description: start for start, description in STARTS.items()}),
        (variants, ablated),
    ]
    return [
        compared(title, {heading: (arms, f"{name}_{measure}") for heading, name in names.items()})
        for arms, names in tables
        for title, measure in zip(("success, %", "steps over optimal"), MEASURES, strict=True)
    ]
