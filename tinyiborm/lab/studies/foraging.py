"""IBORM and its baselines on Level-Based Foraging, and why hindsight fails there."""

from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, Array, Arrays
from tinyiborm.envs.foraging.views import LAST_MOVE
from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.studies.study import Lab, Settings
from tinyiborm.lab.sweeps.grid import Job
from tinyiborm.lab.sweeps.jobs import train_and_score
from tinyiborm.lab.sweeps.tables import Result, by_measure, compared
from tinyiborm.lab.trained import load
from tinyiborm.methods.iborm import Iborm

TASKS = {  # each with its steps
    "foraging-8x8-2p-3f": 1_000_000,
    "foraging-8x8-2p-2f-coop": 1_000_000,
    "foraging-10x10-3p-3f": 2_000_000,
}
MAIN, _, HARDEST = TASKS
ARMS: Settings = {
    **{algo: {"algo": algo} for algo in ("dqn", "vdn", "qmix", "smadron")},
    "iborm": {"algo": "iborm", "hindsight": False},
}
SEEDS, TUNING_SEEDS, LEARNING_RATES = range(5), (100, 101), [0.001, 0.003, 0.01]
SHOWN = {
    "everything": "iborm",
    "the last move alone": f"{__name__}:MoveOnly",
    "all but the last move": f"{__name__}:AllButMove",
}


class MoveOnly(Iborm):
    """IBORM, shown nothing of a teammate but its last move."""

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        return super().encode(params, behaviour * (np.arange(behaviour.shape[-1]) < LAST_MOVE))


class AllButMove(Iborm):
    """IBORM, shown where a teammate stands, but not its last move."""

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        return super().encode(params, behaviour * (np.arange(behaviour.shape[-1]) >= LAST_MOVE))


def repeat_rate(player: Any, episodes: int = 200) -> float:
    """How often an agent's action is the one that it took a step before."""
    player.task.reset(np.random.default_rng([0, EVALUATION]), episodes)
    rollout, history = Rollout(player.task, episodes), []
    for actions, _ in rollout.play(player.policy):
        history.append(np.full((episodes, actions.shape[1]), -1))  # An ended episode keeps -1.
        history[-1][rollout.live] = actions
    earlier, later = np.array(history[:-1]), np.array(history[1:])
    return float((earlier == later)[later >= 0].mean())


def work(job: Job, folder: Path) -> Result:
    return train_and_score(job, folder) | {"repeat_rate": repeat_rate(load(folder))}


def study(lab: Lab) -> list[str]:
    """Five Q-learners on foraging, with equal tuning"""
    trials = {label: {**own, "learning_rate": LEARNING_RATES} for label, own in ARMS.items()}
    tuned = lab.tune(trials, TUNING_SEEDS, test_seed=1, env=HARDEST, steps=400_000)
    tasks, untuned = {}, {"iborm, default learning rate": {"algo": "iborm"}}
    for env, steps in TASKS.items():
        tasks[env] = lab.train("tasks", tuned, SEEDS, work, env=env, steps=steps)
        tasks[env] |= lab.train("defaults", untuned, SEEDS, env=env, steps=steps)
    raw = lab.train("raw", {"vdn": ARMS["vdn"]}, SEEDS, env=MAIN, view="raw", steps=3_900_000)

    # Each arm with hindsight has a control without it. All have the default learning rate.
    pairs = {
        f"{shown}, {'with' if has else 'no'} hindsight": {"algo": algo, "hindsight": has}
        for shown, algo in SHOWN.items()
        for has in (False, True)
    }
    hindsight = lab.train("hindsight", pairs, SEEDS, work, env=MAIN, steps=TASKS[MAIN])
    both = {
        "iborm": {"algo": "iborm", "hindsight": False},
        "iborm with hindsight": {"algo": "iborm", "hindsight": True},
    }
    navigation = lab.train("navigation", both, SEEDS, work)

    columns = {env: (arms, "team_return") for env, arms in tasks.items()}
    leads = [("iborm", arm) for arm in ARMS if arm != "iborm"]
    return [
        compared("team return, relative view", columns, leads),
        compared(f"{MAIN}, raw view, 3.9M steps", by_measure(raw, "team_return")),
        "`repeat_rate` is how often an agent repeats its last action.\n",
        compared(MAIN, by_measure(hindsight, "team_return", "success_rate", "repeat_rate")),
        compared("navigation, N=3", by_measure(navigation, "success_rate", "repeat_rate")),
        lab.tuning_table(),
    ]
