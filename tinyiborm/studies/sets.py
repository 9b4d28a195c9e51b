"""iborm-set on teams of every size, untrained and trained, and with each of its parts removed."""

from pathlib import Path
from typing import Any

from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.envs.navigation.trials import TEST_TASKS
from tinyiborm.experiments.grid import Job
from tinyiborm.experiments.jobs import Result, train_and_score
from tinyiborm.experiments.runs import load
from tinyiborm.experiments.summaries import cell, shown, table
from tinyiborm.studies.study import Results, Study, runs

SIZES, ABLATION_SIZES = (3, 4, 5, 6, 7, 20, 50), (7, 20)
ABLATIONS: dict[str, dict[str, Any]] = {
    "no behaviour code": {"blind": True},
    "no MI terms": {"lambda2": 0.0, "lambda3": 0.0},
    "no Sinkhorn layer": {"train_rounds": 0, "act_rounds": 0},
    "no doubling stages": {"stages": 1, "train_rounds": 40, "act_rounds": 300},
    "no distance shaping": {"shaping": 0.0},
    "no entropy bonus": {"entropy": 0.0},
}


def sweeps(quick: bool, _: Results) -> dict[str, list[Job]]:
    variants = ({}, *ABLATIONS.values())
    return {"ablations": [job for v in variants for job in runs(quick, 3, algo="iborm-set", **v)]}


def scores(player: Any, sizes: tuple[int, ...], tasks: int, prefix: str = "") -> Result:
    by_size = {n: NavigationKind().trial(player, tasks, seed=0, agents=n).scores() for n in sizes}
    return {
        f"{prefix}{n}_{measure}": found[measure]
        for n, found in by_size.items()
        for measure in ("success_rate", "steps_over_optimal")
    }


def work(job: Job, folder: Path) -> Result:
    """An ablation is scored on the first quarter of the tasks."""
    result = train_and_score(job, folder, episodes=1)
    tasks = 40 if "episodes" in job.settings else TEST_TASKS  # the quick form
    if job.settings.keys() - {"seed", "episodes"}:
        return {"status": result["status"]} | scores(load(folder), ABLATION_SIZES, tasks // 4, "n")
    untrained = scores(job.plan.build(), (3, *ABLATION_SIZES), tasks // 4, "untrained_n")
    return (
        {"status": result["status"], "test_episodes": tasks}
        | scores(load(folder), SIZES, tasks, "n")
        | untrained
    )


def report(results: Results, out: Path) -> str:
    everything = results["ablations"]
    whole = [result for result in everything if "test_episodes" in result]

    def pair(chosen: list[Result], key: str) -> str:
        return (
            f"{cell(chosen, f'{key}_success_rate')} / {cell(chosen, f'{key}_steps_over_optimal')}"
        )

    def scripted(name: str, n: int) -> str:
        found = scores(name, (n,), whole[0]["test_episodes"] if whole else 40)
        return " / ".join(shown([v] if v is not None else [], key) for key, v in found.items())

    by_size = [
        [
            n,
            pair(whole, f"n{n}"),
            pair(whole, f"untrained_n{n}"),
            scripted("sinkhorn", n),
            scripted("rank", n),
        ]
        for n in SIZES
    ]
    variants = {"whole": whole} | {
        label: [result for result in everything if change.items() <= result.items()]
        for label, change in ABLATIONS.items()
    }
    ablations = [
        [label, *(pair(chosen, f"n{n}") for n in ABLATION_SIZES)]
        for label, chosen in variants.items()
    ]
    return "\n".join(
        [
            "Each cell is success in percent / steps over optimal.\n",
            table(["N", "iborm-set", "untrained", "sinkhorn", "rank"], by_size),
            table(["iborm-set", *(f"N={n}" for n in ABLATION_SIZES)], ablations),
        ]
    )


SETS = Study(sweeps, report, work)
