"""iborm-set on teams of every size and on awkward starts, and with each of its parts removed."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION
from tinyiborm.envs.navigation.awkward import STARTS, awkward_layouts
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.envs.navigation.trials import TEST_TASKS
from tinyiborm.experiments.runs import load
from tinyiborm.studies.study import Results, Study, runs
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import Result, train_and_score
from tinyiborm.sweeps.summaries import matching, table
from tinyiborm.sweeps.tables import KEY, shown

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


def sweeps(quick: bool, _: Results) -> dict[str, list[Job]]:
    ablations = [runs(quick, 3, algo="iborm-set", **change) for change in ABLATIONS.values()]
    return {"sets": runs(quick, 5, algo="iborm-set"), "sets-ablations": sum(ablations, [])}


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


def brief_scores(player: Any, tasks: int, prefix: str) -> Result:
    """What the ablations are compared on, with one figure for all awkward starts of 7 agents."""
    result = averaged(f"{prefix}_awkward", (score(player, 7, tasks // 20, s) for s in STARTS))
    for n in ABLATION_SIZES:
        result |= averaged(f"{prefix}_n{n}", [score(player, n, tasks // 4)])
    return result


def work(job: Job, folder: Path) -> Result:
    status = train_and_score(job, folder, episodes=1)["status"]
    tasks = 40 if "episodes" in job.settings else TEST_TASKS  # the quick form
    player = load(folder)
    result = {"status": status, "test_episodes": tasks} | brief_scores(player, tasks, "brief")
    if job.settings.keys() - {"seed", "episodes"}:  # an ablation
        return result
    return result | main_scores(player, tasks) | brief_scores(job.plan.build(), tasks, "untrained")


def cell(results: list[Result], name: str, worst: bool = False) -> str:
    """Success / steps over the seeds, or the `worst` that any seed has of each."""
    parts = []
    for measure, worst_of in zip(MEASURES, (min, max), strict=True):
        key = f"{name}_{measure}"
        values = [result[key] for result in results if result.get(key) is not None]
        parts.append(shown([worst_of(values)] if worst and values else values, measure))
    return " / ".join(parts)


def report(results: Results, out: Path) -> str:
    whole = results["sets"]
    tasks = max(result.get("test_episodes", 40) for result in whole)
    rivals = [main_scores(name, tasks) for name in RIVALS]
    players = ["iborm-set", "its worst seed", *RIVALS]

    def compared(name: str) -> list[str]:
        ours = [cell(whole, name), cell(whole, name, worst=True)]
        return ours + [cell([rival], name) for rival in rivals]

    by_size = [[n, *compared(f"n{n}")] for n in SIZES]
    by_start = [[description, *compared(name)] for name, description in STARTS.items()]

    variants = {"whole": (whole, "brief"), "untrained": (whole, "untrained")}
    for label, change in ABLATIONS.items():
        variants[label] = matching(results["sets-ablations"], **change), "brief"
    columns = {f"n{n}": f"N={n}" for n in ABLATION_SIZES} | {"awkward": "awkward starts, N=7"}
    ablations = [
        [label, *(cell(chosen, f"{prefix}_{name}") for name in columns)]
        for label, (chosen, prefix) in variants.items()
    ]
    return "\n".join(
        [
            f"Scores are success / steps over optimal. {KEY}",
            table(["N", *players], by_size),
            table(["start", *players], by_start),
            table(["iborm-set", *columns.values()], ablations),
        ]
    )


SETS = Study(sweeps, report, work)
