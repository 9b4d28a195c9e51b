"""iborm-set on teams of every size and on awkward starts, and with each of its parts removed."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION
from tinyiborm.envs.navigation.awkward import STARTS, awkward_layouts
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.envs.navigation.trials import TEST_TASKS
from tinyiborm.envs.players import Script
from tinyiborm.experiments.trained import load
from tinyiborm.studies.study import Lab
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import train_and_score
from tinyiborm.sweeps.tables import Result, compared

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


def averaged(name: str, scores: Iterable[Result]) -> Result:
    """Each measure's mean, as NAME_MEASURE. There are no steps to count where nothing succeeds."""
    scores = list(scores)
    found = {
        measure: [s[measure] for s in scores if s[measure] is not None] for measure in MEASURES
    }
    return {f"{name}_{key}": fmean(values) if values else None for key, values in found.items()}


def main_scores(player: Any, tasks: int) -> Result:
    """Large teams are slow to score, so they get fewer tasks."""
    result: Result = {}
    for n in SIZES:
        result |= averaged(f"n{n}", [score(player, n, tasks if n <= 20 else tasks // 4)])
    for start in STARTS:
        by_size = (score(player, n, max(1, tasks // (2 * n)), start) for n in AWKWARD_SIZES)
        result |= averaged(start, by_size)
    return result


def brief_scores(player: Any, tasks: int) -> Result:
    """What the ablations are compared on, with one figure for all awkward starts of 7 agents."""
    result = averaged("brief_awkward", (score(player, 7, tasks // 20, s) for s in STARTS))
    for n in ABLATION_SIZES:
        result |= averaged(f"brief_n{n}", [score(player, n, tasks // 4)])
    return result


def work(job: Job, folder: Path, tasks: int, whole: bool = False) -> Result:
    status, player = train_and_score(job, folder, episodes=1)["status"], load(folder)
    result = {"status": status, "test_episodes": tasks} | brief_scores(player, tasks)
    return result | (main_scores(player, tasks) if whole else {})


def script(name: str) -> Script:
    return Script(NavigationKind.scripts[name], NavigationKind().make())


def study(lab: Lab) -> list[str]:
    """iborm-set on teams of every size, on awkward starts, and without each of its parts"""
    tasks = 40 if lab.quick else TEST_TASKS
    brief, full = partial(work, tasks=tasks), partial(work, tasks=tasks, whole=True)
    whole = lab.train("sets", {"iborm-set": {}}, range(5), full, algo="iborm-set")
    barely = {"after one episode of training": {"episodes": 1}}
    variants = whole | lab.train("sets-ablations", barely, range(5), brief, algo="iborm-set")
    variants |= lab.train("sets-ablations", ABLATIONS, range(3), brief, algo="iborm-set")
    players = whole | {name: [main_scores(script(name), tasks) | {"seed": 0}] for name in RIVALS}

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
