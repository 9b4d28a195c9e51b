"""IBORM and its baselines on Level-Based Foraging, and why hindsight fails there."""

from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, Array, Arrays
from tinyiborm.envs.foraging.views import LAST_MOVE
from tinyiborm.envs.protocol import Rollout
from tinyiborm.experiments.trained import load
from tinyiborm.methods.iborm import Iborm
from tinyiborm.studies.study import Lab, Settings
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import train_and_score
from tinyiborm.sweeps.tables import Result, by_measure, compared

TASKS = {  # each with its steps
    "foraging-8x8-2p-3f": 1_000_000,
    "foraging-8x8-2p-2f-coop": 1_000_000,
    "foraging-10x10-3p-3f": 2_000_000,
}
MAIN, _, HARDEST = TASKS
ARMS: Settings = {
    **{algo: {"algo": algo} for algo in ("dqn", "vdn", "qmix", "a2c", "smadron")},
    "iborm": {"algo": "iborm", "hindsight": False},
    "iborm with hindsight": {"algo": "iborm", "hindsight": True},
}
SEEDS, TUNING_SEEDS, LEARNING_RATES = range(5), (100, 101), [0.001, 0.003, 0.01]
HINDSIGHT: Settings = {  # They differ in nothing else: all have the default learning rate.
    "no hindsight": {"algo": "iborm"},
    "hindsight of the last move alone": {"algo": f"{__name__}:MoveOnly"},
    "hindsight of all but the last move": {"algo": f"{__name__}:AllButMove"},
    "hindsight of everything": {"algo": "iborm", "hindsight": True},
}


class MoveOnly(Iborm):
    """IBORM whose prediction takes a teammate's last move from after the step, and the rest of its
    behaviour from before. It acts on all of the behaviour, as usual."""

    def in_hindsight(self, features: int) -> Array:
        return np.arange(features) < LAST_MOVE

    def prediction(self, params: Arrays, batch: Arrays, z: Array) -> Array:
        before, after = batch["behaviour"], batch["next_behaviour"]
        mixed = np.where(self.in_hindsight(after.shape[-1]), after, before)
        return super().prediction(params, batch | {"behaviour": mixed}, z)


class AllButMove(MoveOnly):
    """IBORM whose prediction knows where a teammate stands after the step, but not its move."""

    def in_hindsight(self, features: int) -> Array:
        return ~super().in_hindsight(features)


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
    """Six methods on foraging, with equal tuning"""
    trials = {label: {**own, "learning_rate": LEARNING_RATES} for label, own in ARMS.items()}
    tuned = lab.tune(trials, TUNING_SEEDS, test_seed=1, env=HARDEST, steps=400_000)
    tasks, untuned = {}, {"iborm, default learning rate": {"algo": "iborm"}}
    for env, steps in TASKS.items():
        tasks[env] = lab.train("tasks", tuned, SEEDS, work, env=env, steps=steps)
        tasks[env] |= lab.train("defaults", untuned, SEEDS, env=env, steps=steps)
    lab.draw("foraging-curves.png", tasks, "test_team_return", unit="steps")
    raw = lab.train("raw", {"vdn": ARMS["vdn"]}, SEEDS, env=MAIN, view="raw", steps=3_900_000)

    hindsight = lab.train("hindsight", HINDSIGHT, SEEDS, work, env=MAIN, steps=TASKS[MAIN])
    both = {label: ARMS[label] for label in ("iborm", "iborm with hindsight")}
    navigation = lab.train("navigation", both, SEEDS, work)

    columns = {env: (arms, "team_return") for env, arms in tasks.items()}
    return [
        compared("team return", columns, [("iborm", arm) for arm in ARMS if arm != "iborm"]),
        compared(f"{MAIN}, raw view, 3.9M steps", by_measure(raw, "team_return")),
        "`repeat_rate` is how often an agent repeats its last action.\n",
        compared(MAIN, by_measure(hindsight, "team_return", "success_rate", "repeat_rate")),
        compared("navigation, N=3", by_measure(navigation, "success_rate", "repeat_rate")),
        lab.tuning_table(),
    ]
