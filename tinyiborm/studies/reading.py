"""Does a learner read what a partner does, or who it is? The answers are in docs/reading.md."""

from collections.abc import Mapping
from typing import Any

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import stop_gradient
from tinyiborm.engine.ops import log_softmax
from tinyiborm.envs.levers import CEILINGS
from tinyiborm.methods.actor_critic.ppo import Ppo
from tinyiborm.methods.readers import BeliefReader, Reader, VariationalReader
from tinyiborm.plots.canvas import save
from tinyiborm.plots.comparisons import Band, plot_against_ceilings
from tinyiborm.studies import partners
from tinyiborm.studies.study import Lab, Settings
from tinyiborm.sweeps.tables import Arms, by_measure, by_seed, by_setting, compared

# These four variants of PPO take the two parts of a belief apart.


class Variational(Ppo):
    """PPO that reads iborm-vib's noisy code."""

    def make_reader(self, features: int) -> Reader:
        return VariationalReader(self.config, features, self.task.actions, self.rng)


class Shielded(Ppo):
    """PPO whose rewards don't train the encoder."""

    def read(self, params: Arrays, behaviour: Array) -> Array:
        return stop_gradient(super().read(params, behaviour))


class ShieldedVariational(Shielded, Variational):
    """PPO that reads a noisy code, which its rewards don't train."""


class ExposedBelief(Ppo):
    """PPO that reads beliefs, and lets its rewards train them too."""

    reader: BeliefReader

    def read(self, params: Arrays, behaviour: Array) -> Array:
        logits = self.reader.classify(params, self.reader.encode(params, behaviour))
        return anp.exp(log_softmax(logits))


def _ppo(variant: type[Ppo] | None, reads: str, **settings: Any) -> dict[str, Any]:
    algo = f"{__name__}:{variant.__name__}" if variant else "ppo"
    return {"algo": algo, "reads": reads, **settings}


# Every arm has eight trials. One with information terms spends them on their weights.
RATES: dict[str, Any] = {"learning_rate": [0.001, 0.003, 0.01, 0.02]}
SIZES: dict[str, Any] = {"code_size": [4, 16]}
CODE: dict[str, Any] = {"lambda1": [0.01, 0.1, 1.0, 10.0], **SIZES}
TERMS: dict[str, Any] = {"lambda1": 0.01, "lambda2": [0.01, 0.1], "lambda3": [0.1, 1.0]}
RATE: dict[str, Any] = {"lambda1": 0.01, "lambda2": [0.01, 0.03, 0.1, 0.3], **SIZES}
NO_TERMS: dict[str, Any] = {"lambda2": 0.0, "lambda3": 0.0}
PPO_TRIALS: Settings = {
    "blind": _ppo(None, "nothing", **RATES, entropy=[0.01, 0.1]),
    "raw": _ppo(None, "raw", **RATES, entropy=[0.01, 0.1]),
    "SMADRON's code": _ppo(None, "code", **NO_TERMS, **CODE),
    "IBORM's code": _ppo(None, "code", **TERMS, **SIZES),
    "variational code": _ppo(Variational, "code", **RATE),
    "belief": _ppo(None, "belief", **RATES, **SIZES),
}
Q_TRIALS: Settings = {
    "dqn": {"algo": "dqn", **RATES, "gamma": [0.0, 0.5]},
    "smadqn": {"algo": "smadqn", **RATES, "gamma": [0.0, 0.5]},
    "smadron": {"algo": "smadron", **CODE},
    "iborm": {"algo": "iborm", **TERMS, **SIZES},
    "iborm-vib": {"algo": "iborm-vib", **RATE},
    "iborm-belief": {"algo": "iborm-belief", **RATES, **SIZES},
}
# Ever tighter codes, each with and without the rewards' gradient. None of these is tuned.
EXPOSED: Settings = {
    "16 numbers": _ppo(None, "code", **NO_TERMS),
    "4 numbers": _ppo(None, "code", **NO_TERMS, code_size=4),
    "variational": _ppo(Variational, "code", lambda2=0.1),
    "belief": _ppo(ExposedBelief, "belief"),
}
SHIELDED: Settings = {
    "16 numbers": _ppo(Shielded, "code", **NO_TERMS),
    "4 numbers": _ppo(Shielded, "code", **NO_TERMS, code_size=4),
    "variational": _ppo(ShieldedVariational, "code", lambda2=0.1),
    "belief": _ppo(None, "belief"),
}
DEFAULTS: Settings = {
    "ppo": {"algo": "ppo"},
    "ppo --reads code": _ppo(None, "code"),
    "iborm": {"algo": "iborm"},
    "iborm-belief": {"algo": "iborm-belief"},
}
FOLLOWED = ("raw", "IBORM's code", "variational code", "belief")  # through the variations
ACQUAINTANCES, BLURS, LOOKS = [5, 20, 80, 320, 1280], [0.25, 0.5, 1.0], [0, 8, 64]
LEVER_SEEDS, SEEDS, TUNING_SEED = range(10), range(5), 100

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


def _with_and_without(title: str, arms: Arms, leader: str) -> str:
    columns = {"with its acquaintances": (arms, "acquaintances_return")}
    columns["with new partners"] = arms, "team_return"
    return compared(title, columns, [(leader, arm) for arm in arms if arm != leader])


def _draw(lab: Lab, arms: Arms) -> None:
    bands = {}
    for label, runs in arms.items():
        columns = ([run for run in runs if run["acquaintances"] == n] for n in ACQUAINTANCES)
        returns = [list(by_seed(column, "team_return").values()) for column in columns]
        bands[label] = Band(np.array(ACQUAINTANCES), np.transpose(returns))
    titles = "partners met in training", "return with new partners"
    save(plot_against_ceilings(bands, CEILINGS, *titles), lab.out / "reading.png")


def on_levers(lab: Lab) -> list[str]:
    def train(arms: Settings, **changes: Any) -> Arms:
        return lab.train("levers", arms, LEVER_SEEDS, env="levers", **changes)

    # A seed also chooses the acquaintances, so tuning meets other partners too.
    seeds = [TUNING_SEED, TUNING_SEED + 1]
    ppo = lab.tune(PPO_TRIALS, seeds, TUNING_SEED, env="levers")
    q_learners = lab.tune(Q_TRIALS, seeds[:1], TUNING_SEED, env="levers")
    followed: Mapping[str, Any] = {label: ppo[label] for label in FOLLOWED}
    by_count = train(followed, acquaintances=ACQUAINTANCES)
    _draw(lab, by_count)
    parts = {"rewards train the encoder": (train(EXPOSED), "team_return")}
    parts["they don't"] = train(SHIELDED), "team_return"
    varied = [
        ("acquaintances", by_count),
        ("blur", train(followed, blur=BLURS)),
        ("looks", train(followed, looks=LOOKS)),
    ]
    return [
        "## Levers\n",
        _with_and_without("PPO, tuned", train(ppo), "belief"),
        _with_and_without("Q-learners, tuned", train(q_learners), "iborm-belief"),
        _with_and_without("default settings", train(DEFAULTS), "ppo"),
        compared("PPO with new partners, by its code", parts),
        *(
            compared(f"PPO with new partners, by {name}", by_setting(arms, "team_return", name))
            for name, arms in varied
        ),
    ]


def among_strangers(lab: Lab) -> list[str]:
    rivals = lab.tune(STRANGER_TRIALS, [TUNING_SEED], TUNING_SEED, agents=7, **LOOP)
    arms = {label: {**LOOP, **settings} for label, settings in rivals.items()}
    arms["iborm-belief"] = {"algo": "iborm-belief", "strangers": True}
    parts = ["## Among strangers, with plain behaviour\n"]
    for title, task in STRANGERS.items():
        found = lab.train("strangers", arms, SEEDS, **task)
        leads = [("iborm-belief", rival) for rival in rivals]
        parts.append(
            compared(title, by_measure(found, "success_rate", "steps_over_optimal"), leads)
        )
    usual: Settings = {"iborm": {}, "iborm, λ1 = 0.1": {"lambda1": 0.1}, "ppo": {"algo": "ppo"}}
    found = lab.train("strangers", usual, SEEDS, agents=7, strangers=True)
    columns = by_measure(found, "success_rate", "steps_over_optimal")
    return [*parts, compared("N=7, default settings", columns)]


def elsewhere(lab: Lab) -> list[str]:
    arms: dict[str, Any] = {algo: {"algo": algo} for algo in ("smadron", "iborm-belief")}
    team = lab.train("team", arms, SEEDS, agents=[3, 7])
    arms |= {f"ppo --reads {reads}": _ppo(None, reads) for reads in ("nothing", "belief")}
    pools: dict[str, Any] = {"partners": partners.SEEN, "test_partners": partners.UNSEEN}
    foraging = lab.train("foraging", arms, SEEDS, **partners.TASK, **pools)
    lead = [("iborm-belief", "smadron")]
    by_size = by_setting(team, "success_rate", "agents", "N={}")
    leads = [*lead, ("ppo --reads belief", "ppo --reads nothing")]
    return [
        "## Elsewhere, with default settings\n",
        compared("the paper's task, success, %", by_size, lead),
        compared("foraging with unseen scripts", by_measure(foraging, "team_return"), leads),
    ]


def study(lab: Lab) -> list[str]:
    """Reading what a partner does, and not who it is"""
    return [*on_levers(lab), *among_strangers(lab), *elsewhere(lab), lab.tuning_table()]
