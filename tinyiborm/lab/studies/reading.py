"""Does a learner read what a partner does, or who it is? The answers are in docs/reading.md."""

from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.levers import CEILINGS
from tinyiborm.envs.protocol import Observation
from tinyiborm.lab.evaluation import evaluate
from tinyiborm.lab.plots.canvas import save
from tinyiborm.lab.plots.comparisons import Band, plot_against_ceilings
from tinyiborm.lab.studies.study import Lab, Settings
from tinyiborm.lab.sweeps.tables import Arms, by_measure, by_seed, by_setting, compared

SEEDS, TUNING_SEED = range(5), 100
WITH = {
    "return with new partners": "team_return",
    "return with training partners": "acquaintances_return",
}
RATES: dict[str, Any] = {"learning_rate": [0.001, 0.003, 0.01, 0.02]}

# These PPO learners have the default learning rate and the same memory. They differ in what they
# read of their partner.
STRONG: dict[str, Any] = {"code_size": 4, "lambda1": 0.01, "lambda2": 0.01, "lambda3": 1.0}
READERS: Settings = {
    "raw behaviour": {"algo": "ppo", "reads": "raw"},
    "code, default weights": {"algo": "ppo", "reads": "code"},
    "code, strong bottleneck": {"algo": "ppo", "reads": "code", **STRONG},
    "belief": {"algo": "ppo", "reads": "belief"},
}
ACQUAINTANCES = [5, 20, 80, 320]
VARIATIONS: Settings = {
    "no looks": {"looks": 0},
    "blur 1": {"blur": 1.0},
}

# Each Q-learner has eight trials. A method with information terms spends them on those terms.
SIZES: dict[str, Any] = {"code_size": [4, 16]}
CODE: dict[str, Any] = {"lambda1": [0.01, 0.1, 1.0, 10.0], **SIZES}
TERMS: dict[str, Any] = {"lambda1": 0.01, "lambda2": [0.01, 0.1], "lambda3": [0.1, 1.0]}
RATE: dict[str, Any] = {"lambda1": 0.01, "lambda2": [0.01, 0.03, 0.1, 0.3], **SIZES}
Q_TRIALS: Settings = {
    "dqn": {"algo": "dqn", **RATES, "gamma": [0.0, 0.5]},
    "smadqn": {"algo": "smadqn", **RATES, "gamma": [0.0, 0.5]},
    "smadron": {"algo": "smadron", **CODE},
    "iborm": {"algo": "iborm", **TERMS, **SIZES},
    "iborm-vib": {"algo": "iborm-vib", **RATE},
    "iborm-belief": {"algo": "iborm-belief", **RATES, **SIZES},
}

# Among strangers, every rival has iborm-belief's loop and network, and eight trials of its own.
LOOP: dict[str, Any] = {"episodes": 20_000, "side_by_side": 32, "replay_size": 20_000}
LOOP |= {"batch_size": 64, "update_every": 16, "hidden1": 128, "hidden2": 64, "strangers": True}
NO_CODE: dict[str, Any] = {"learning_rate": [0.001, 0.002, 0.005, 0.01], "gamma": [0.3, 0.6]}
FAINT: dict[str, Any] = {"learning_rate": 0.01, "code_size": 32, "code_scale": [0.05, 0.3]}
STRANGER_TRIALS: Settings = {
    "dqn": {"algo": "dqn", **NO_CODE},
    "smadqn": {"algo": "smadqn", **NO_CODE},
    "smadron": {"algo": "smadron", **FAINT, "lambda1": [0.003, 0.01, 0.1, 1.0]},
    "iborm": {"algo": "iborm", **FAINT, **TERMS, "lambda2": [0.001, 0.1]},
    "iborm-vib": {"algo": "iborm-vib", **FAINT, "lambda1": [0.01, 0.1], "lambda2": [0.01, 0.1]},
}
STRANGERS: dict[str, dict[str, Any]] = {
    "N=7": {"agents": 7},
    "N=4": {"agents": 4},
    "N=4, 64 badges": {"agents": 4, "badges": 64},
    "N=4, 8 distractors": {"agents": 4, "distractors": 8},
}
STRANGER_SCORES = ("success_rate", "steps_over_optimal", "mean_return")


def free_target(seen: Observation) -> Array:
    """A script for navigation among strangers: pick the target that no teammate is heading for.

    It reads only the learner's own observation, so it shows how well a learner could do.
    """
    behaviour = seen.behaviour[:, 0]  # (E, J, features)
    episodes, teammates, _ = behaviour.shape
    points = behaviour[..., : 2 * teammates + 6].reshape(episodes, teammates, -1, 2)
    targets, now, before = points[:, :, :-2], points[:, :, -2:-1], points[:, :, -1:]
    moved, left, was_left = (
        np.linalg.norm(way, axis=-1) for way in (now - before, targets - now, targets - before)
    )
    # A teammate's step lies on the straight line to its target. One that stands still is on it.
    is_on_a_target = left.min(-1, keepdims=True) < 1e-6
    heading = np.where(is_on_a_target, left, moved + left - was_left).argmin(-1)  # (E, J)
    has_started = is_on_a_target | (moved > 1e-6)
    is_taken = (has_started & (heading[..., None] == np.arange(teammates + 1))).any(1)
    # At the first step every target looks free. The farthest one risks no collision.
    distance = np.linalg.norm(targets[:, 0], axis=-1)
    return np.where(is_taken, -1, distance).argmax(-1)[:, None]


def _draw(lab: Lab, arms: Arms) -> None:
    bands = {}
    for label, runs in arms.items():
        columns = ([run for run in runs if run["acquaintances"] == n] for n in ACQUAINTANCES)
        returns = [list(by_seed(column, "team_return").values()) for column in columns]
        bands[label] = Band(np.array(ACQUAINTANCES), np.transpose(returns))
    titles = "number of training partners", "return with new partners"
    save(plot_against_ceilings(bands, CEILINGS, *titles), lab.out / "reading.png")


def ppo_on_levers(lab: Lab) -> list[str]:
    def train(arms: Settings, **changes: Any) -> Arms:
        return lab.train("levers", arms, SEEDS, env="levers", **changes)

    by_count = train(READERS, acquaintances=ACQUAINTANCES)
    _draw(lab, by_count)
    # Raw behaviour might only lose by its learning rate, so that is tuned for each count too.
    trials = {
        f"raw behaviour, {count} partners": {"acquaintances": count, **RATES}
        for count in ACQUAINTANCES
    }
    raw = READERS["raw behaviour"]
    tuned = train(lab.tune(trials, [TUNING_SEED], TUNING_SEED, env="levers", **raw), **raw)
    by_count["raw behaviour, tuned"] = [run for runs in tuned.values() for run in runs]
    varied = {name: (train(READERS, **task), "team_return") for name, task in VARIATIONS.items()}
    counted = "{} training partners"
    return [
        "## PPO on levers\n",
        *(
            compared(title, by_setting(by_count, measure, "acquaintances", counted))
            for title, measure in WITH.items()
        ),
        compared("return with new partners, after 20 training partners", varied),
    ]


def q_learners_on_levers(lab: Lab) -> list[str]:
    # A seed also chooses the training partners, so tuning has other partners than the results.
    arms = {**lab.tune(Q_TRIALS, [TUNING_SEED], TUNING_SEED, env="levers")}
    arms["iborm, default settings"] = {"algo": "iborm"}
    found = lab.train("levers", arms, range(10), env="levers")
    columns = {title: (found, measure) for title, measure in WITH.items()}
    leads = [("iborm", "smadron"), ("iborm-belief", "iborm")]
    return ["## Q-learners on levers\n", compared("20 training partners", columns, leads)]


def among_strangers(lab: Lab) -> list[str]:
    rivals = lab.tune(STRANGER_TRIALS, [TUNING_SEED], TUNING_SEED, agents=7, **LOOP)
    arms = {label: {**LOOP, **settings} for label, settings in rivals.items()}
    arms["iborm-belief"] = {"algo": "iborm-belief", "strangers": True}
    parts = ["## Navigation among strangers\n"]
    for title, task in STRANGERS.items():
        found = lab.train("strangers", arms, SEEDS, **task)
        found["free_target, a script"] = [
            evaluate(free_target, strangers=True, **task) | {"seed": 0}
        ]
        leads = [("iborm-belief", rival) for rival in rivals]
        parts.append(compared(title, by_measure(found, *STRANGER_SCORES), leads))
    usual: Settings = {"iborm": {}, "iborm, λ1 = 0.1": {"lambda1": 0.1}}
    found = lab.train("strangers", usual, SEEDS, agents=7, strangers=True)
    return [*parts, compared("N=7, default settings", by_measure(found, *STRANGER_SCORES))]


def in_a_team(lab: Lab) -> list[str]:
    arms = {algo: {"algo": algo} for algo in ("smadron", "iborm-belief")}
    found = lab.train("team", arms, SEEDS, agents=[3, 7])
    by_size = by_setting(found, "success_rate", "agents", "N={}")
    return [
        "## The paper's task, with default settings\n",
        compared("success, %", by_size, [("iborm-belief", "smadron")]),
    ]


def study(lab: Lab) -> list[str]:
    """Reading what a partner does, and not who it is"""
    parts = ppo_on_levers, q_learners_on_levers, among_strangers, in_a_team
    return [*(text for part in parts for text in part(lab)), lab.tuning_table()]
