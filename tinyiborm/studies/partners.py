"""How teams fare with partners that they haven't met. The answers are in docs/partners.md."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.comparing.crossplay import crossplay
from tinyiborm.experiments.evaluation import evaluate
from tinyiborm.studies.study import Lab, Settings
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import train_and_score
from tinyiborm.sweeps.tables import Arms, Columns, Result, compared

TASK: dict[str, Any] = {"env": "foraging-7x7-2p-3f-coop", "steps": 1_000_000}
SEEN, UNSEEN = ["top", "left", "nearest"], ["bottom", "right", "farthest"]
SEEDS, POOL_SEEDS, RANDOM_MOVES = range(10, 15), range(20, 36), 0.1
LEARNERS: Settings = {
    "dqn": {"algo": "dqn"},
    "smadqn": {"algo": "smadqn"},
    "smadron": {"algo": "smadron"},
    "iborm": {"algo": "iborm"},
    "dqn with history": {"algo": "dqn", "history": 2},
    "ppo without history": {"algo": "ppo", "history": 0},
    "ppo": {"algo": "ppo"},
}
CLOSE = ("smadron", "iborm")  # These two differ so little that they also get ten seeds.
# Finished runs all share one convention. Half-trained ones differ, and so teach a learner more.
POOL: Settings = {"half-trained dqn": {"algo": "dqn", "steps": 150_000}}
SCORES = {
    "with its training partners": "as_trained",
    "with unseen partners": "team_return",
    f"the same, with {RANDOM_MOVES:.0%} random moves": "restless",
}


def work(job: Job, folder: Path) -> Result:
    """Also scores the run as it was trained, and with random moves, which can break a deadlock."""

    class Restless(job.plan.method_type):  # type: ignore[name-defined]
        def policy(self, task: Any) -> Array:
            chosen = super().policy(task)
            random = self.rng.integers(task.actions, size=chosen.shape)
            return np.where(self.rng.random(chosen.shape) < RANDOM_MOVES, random, chosen)

    result = train_and_score(job, folder)
    restless = evaluate(folder, plan=replace(job.plan, method_type=Restless))
    partners = job.settings.get("partners", [])
    as_trained = evaluate(folder, 200, plan=job.plan, partners=partners)  # for each partner
    return result | {"restless": restless["team_return"], "as_trained": as_trained["team_return"]}


def study(lab: Lab) -> list[str]:
    """Playing with partners that one hasn't met"""

    def train(sweep: str, *labels: str, seeds: range = SEEDS, **partners: Any) -> Arms:
        arms = {label: LEARNERS[label] for label in labels}
        return lab.train(sweep, arms, seeds, work, test_partners=UNSEEN, **TASK, **partners)

    alone = train("self-play", "dqn", "iborm", "ppo")
    first = [run for runs in alone.values() for run in runs[:2]]
    crossplay([*map(lab.folder, first), *SEEN, *UNSEEN], lab.out / "crossplay-foraging")
    lab.train("conventions", {a: LEARNERS[a] for a in ("smadqn", "iborm")}, range(3), agents=4)
    walkers: list[Any] = [lab.out / "conventions", "rank", "sinkhorn", "optimal"]
    crossplay(walkers, lab.out / "crossplay-navigation")

    lab.train("pool", POOL, POOL_SEEDS, **TASK)
    pooled = train("with-runs", "dqn", "iborm", "ppo", partners=[lab.out / "pool"])
    scripted = train("with-scripts", *LEARNERS, partners=SEEN)
    close = train("with-scripts", *CLOSE, seeds=range(10, 20), partners=SEEN)

    def columns(arms: Arms) -> Columns:
        return {heading: (arms, measure) for heading, measure in SCORES.items()}

    leads = [("iborm", rival) for rival in scripted if rival != "iborm"]
    return [
        f"Scores are team returns on {TASK['env']}. The unseen partners are {', '.join(UNSEEN)}.\n",
        compared("trained with itself", columns(alone)),
        compared("trained with a pool of runs", columns(pooled)),
        compared(f"trained with {', '.join(SEEN)}", columns(scripted), leads),
        compared("the same, on ten seeds", columns(close), [("iborm", "smadron")]),
    ]
