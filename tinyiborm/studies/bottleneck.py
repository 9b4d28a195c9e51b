"""What does a code keep of features that mean nothing? The answers are in docs/bottleneck.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Arrays
from tinyiborm.common.settings import setting
from tinyiborm.experiments.trained import load
from tinyiborm.methods.iborm import Smadron, SmadronConfig
from tinyiborm.plots.canvas import save
from tinyiborm.plots.comparisons import Band, plot_bands
from tinyiborm.studies.probes import probe
from tinyiborm.studies.study import Lab, Settings
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import train_and_score
from tinyiborm.sweeps.tables import Arms, Result, by_measure, by_setting, compared


@dataclass
class DecayedConfig(SmadronConfig):
    decay: float = setting(0.1, "Decay of the encoder's weights, as in AdamW.", 0, 100)


class Decayed(Smadron):
    """SMADRON whose encoder's weights decay: the cheap way to forget a useless feature."""

    config_type = DecayedConfig
    config: DecayedConfig

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        terms = super().update(batch, learning_rate)
        self.params["encoder"] *= 1 - learning_rate * self.config.decay
        return terms


SEEDS, TUNING_SEED, BADGES = range(5), 100, [0, 16, 64]
SCORES = ("success_rate", "steps_over_optimal")
TASK: dict[str, Any] = {"agents": 4, "strangers": True, "behaviour": "headings"}
NETWORK = {"hidden1": 128, "hidden2": 64}
QUICK_LOOP = {"side_by_side": 32, "batch_size": 64, "update_every": 16, "replay_size": 2000}
SHARED = TASK | NETWORK | QUICK_LOOP
NO_CODE = {"learning_rate": [0.002, 0.005], "gamma": [0.3, 0.6]}
CODE = {"code_size": 8, "code_scale": 0.15, "lambda1": [0.1, 0.3]}
TRIALS: Settings = {  # four for each method
    "blind": {"algo": "dqn", **NO_CODE},
    "raw behaviour": {"algo": "smadqn", **NO_CODE},
    "smadron": {"algo": "smadron", **CODE, "code_scale": [0.05, 0.15]},
    "iborm": {"algo": "iborm", **CODE, "lambda2": [0.001, 0.1]},
    "smadron, weight decay": {"algo": f"{__name__}:Decayed", **CODE, "decay": [0.1, 0.3]},
    "iborm-vib": {"algo": "iborm-vib", **CODE, "lambda2": [0.03, 0.1]},
}


def work(job: Job, folder: Path) -> Result:
    return train_and_score(job, folder) | (probe(load(folder)) if job.algo != "dqn" else {})


def some(arms: Any, *labels: str) -> Any:
    return {label: arms[label] for label in labels}


def against(rival: str, title: str, arms: Arms) -> str:
    pairs = [(label, rival) for label in arms if label != rival]
    return compared(title, by_measure(arms, *SCORES), pairs)


def draw_badges(worn: dict[int, Arms], out: Path) -> None:
    def band(label: str, score: str) -> Band:
        seeds = [[run.get(score) for run in arms[label]] for arms in worn.values()]
        return Band(np.array(BADGES), np.array(seeds, float).T)

    curves = {(s.replace("_", " "), "badges"): {a: band(a, s) for a in TRIALS} for s in SCORES}
    save(plot_bands(curves, 2), out)


def study(lab: Lab) -> list[str]:
    """What does a code keep?"""
    tuned = lab.tune(TRIALS, [TUNING_SEED], TUNING_SEED, badges=64, **SHARED)

    def train(sweep: str, arms: Settings, **changes: Any) -> Arms:
        return lab.train(sweep, arms, SEEDS, work, **SHARED | changes)

    blind = train("badges", some(tuned, "blind"), badges=0)  # It never sees a badge.
    sighted = some(tuned, *list(TRIALS)[1:])
    worn = {count: blind | train("badges", sighted, badges=count) for count in BADGES}
    vib = {"iborm-vib": {"algo": "iborm-vib"}}
    teams = lab.train("team", vib, SEEDS, agents=range(3, 8))
    foraging = lab.train("foraging", vib, SEEDS, env="foraging-8x8-2p-3f")

    draw_badges(worn, lab.out / "badges.png")
    probed = ("action_accuracy", "badge_r2", "badge_share")
    return [
        "## Among strangers who wear badges\n",
        against("smadron", "no badges", worn[0]),
        against("smadron", "64 badges", worn[64]),
        compared("probes of z, 64 badges", by_measure(some(worn[64], *sighted), *probed)),
        "## iborm-vib's defaults on other tasks\n",
        compared("the paper's task, success, %", by_setting(teams, SCORES[0], "agents", "N={}")),
        compared("foraging-8x8-2p-3f", by_measure(foraging, "team_return")),
        lab.tuning_table(),
    ]
