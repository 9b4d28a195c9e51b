"""How teams fare with new partners. The answers are in docs/new-partners.md."""

from pathlib import Path
from typing import Any

from tinyiborm.lab.comparing.crossplay import crossplay
from tinyiborm.lab.evaluation import evaluate
from tinyiborm.lab.studies.study import Lab, Settings
from tinyiborm.lab.sweeps.grid import Job
from tinyiborm.lab.sweeps.jobs import train_and_score
from tinyiborm.lab.sweeps.tables import Result, by_setting, compared

TASK: dict[str, Any] = {"env": "foraging-7x7-2p-3f-coop", "steps": 1_000_000}
SCRIPTS = ["bottom", "right", "farthest"]  # No learner trains with these.
SEEDS, POOL_SEEDS, HISTORIES = range(10, 13), range(20, 36), [0, 3]
LEARNERS: Settings = {algo: {"algo": algo} for algo in ("dqn", "iborm", "ppo")}
# Fully trained runs all share one convention. Half-trained runs differ, and so teach more.
POOL: Settings = {"half-trained dqn": {"algo": "dqn", "steps": 150_000}}


def also_with_itself(job: Job, folder: Path) -> Result:
    result = train_and_score(job, folder)
    return result | {"with_itself": evaluate(folder, 200, partners=[])["team_return"]}


def study(lab: Lab) -> list[str]:
    """Playing with new partners"""
    shared = {**TASK, "history": HISTORIES, "test_partners": SCRIPTS}
    alone = lab.train("self-play", LEARNERS, SEEDS, also_with_itself, **shared)
    without_history = [run for runs in alone.values() for run in runs if not run["history"]]
    players = [lab.folder(run) for run in without_history if run["seed"] in SEEDS[:2]]
    crossplay([*players, *SCRIPTS], lab.out / "crossplay-foraging")

    lab.train("pool", POOL, POOL_SEEDS, **TASK)
    pooled = lab.train("with-pool", LEARNERS, SEEDS, partners=[lab.out / "pool"], **shared)

    tables = [
        ("self-play, evaluated with itself", alone, "with_itself"),
        ("self-play, evaluated with the scripts", alone, "team_return"),
        ("trained with the pool, evaluated with the scripts", pooled, "team_return"),
    ]
    leads = [("iborm", "dqn"), ("ppo", "iborm")]
    return [
        f"Scores are team returns on {TASK['env']}. The scripts are {', '.join(SCRIPTS)}.\n",
        *(
            compared(title, by_setting(arms, measure, "history", "history {}"), leads)
            for title, arms, measure in tables
        ),
    ]
