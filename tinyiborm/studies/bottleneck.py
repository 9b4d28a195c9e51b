"""Does reading behaviour help? Does compressing it? docs/bottleneck.md walks through the answers.

In the paper's task a convention wins, so here one agent learns among strangers, and has to watch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tinyiborm.common import Arrays
from tinyiborm.experiments.runs import load
from tinyiborm.methods.base import setting
from tinyiborm.methods.iborm import Smadron, SmadronConfig
from tinyiborm.plots.bottleneck import Arms, plot_badges, plot_information_plane
from tinyiborm.studies.probes import probe
from tinyiborm.studies.study import Results, Study, runs
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import Result, train_and_score
from tinyiborm.sweeps.summaries import by_seed, cell, matching, table
from tinyiborm.sweeps.tables import KEY, difference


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


DECAYED = f"{__name__}:Decayed"
NAMES = {
    "dqn": "blind",
    "smadqn": "raw behaviour",
    "smadron": "smadron",
    "iborm": "iborm",
    DECAYED: "smadron, weight decay",
    "iborm-vib": "iborm-vib",
}
WITH_A_CODE = list(NAMES.values())[2:]
SUCCESS = "success_rate"
SCORES = (SUCCESS, "steps_over_optimal")
HEADINGS = {
    SUCCESS: "success, %",
    "steps_over_optimal": "steps over optimal",
    "team_return": "team return",
    "action_accuracy": "probe: action, %",
    "badge_r2": "probe: badges, R²",
    "badge_share": "badges' share of z's variance",
    "cue_r2": "probe: cues, R²",
    "noise_r2": "probe: noise, R²",
}

SEEDS, TUNING_SEED = 5, 100
BADGES, CUE_WEIGHTS, TEAMS, FORAGING = [0, 16, 64], [0.1, 1.0], range(3, 8), "foraging-8x8-2p-3f"
TASK: dict[str, Any] = {"agents": 4, "strangers": True, "behaviour": "headings"}
NETWORK: dict[str, Any] = {"hidden1": 128, "hidden2": 64}
LOOP = {"side_by_side": 32, "batch_size": 64, "update_every": 16, "replay_size": 2000}
SHARED = TASK | NETWORK | LOOP

# Four trials for each method, with the most badges.
NO_CODE: dict[str, Any] = {"learning_rate": [0.002, 0.005], "gamma": [0.3, 0.6]}
CODE: dict[str, Any] = {"code_size": 8, "code_scale": 0.15, "lambda1": [0.1, 0.3]}
TRIALS = {
    "dqn": NO_CODE,
    "smadqn": NO_CODE,
    "smadron": CODE | {"code_scale": [0.05, 0.15]},
    "iborm": CODE | {"lambda2": [0.001, 0.1]},
    DECAYED: CODE | {"decay": [0.1, 0.3]},
    "iborm-vib": CODE | {"lambda2": [0.03, 0.1]},
}


def best_settings(trials: list[Result], algo: str) -> dict[str, Any]:
    """Those of the method's trial with the highest mean return, which counts failures and steps."""
    scored = [trial for trial in trials if trial["algo"] == algo and "mean_return" in trial]
    best = max(scored, key=lambda trial: trial["mean_return"], default={})
    return {name: best[name] for name in TRIALS[algo] if name in best}


def sweeps(quick: bool, results: Results) -> dict[str, list[Job]]:
    def trials(algo: str) -> list[Job]:
        seed = range(TUNING_SEED, TUNING_SEED + 1)
        jobs = runs(quick, seed, algo=algo, badges=BADGES[-1], **SHARED, **TRIALS[algo])
        return jobs[-1:] if quick else jobs

    def best(algo: str) -> dict[str, Any]:
        return best_settings(results.get("tuning", []), algo)

    def tuned(*algos: str, **changes: Any) -> list[Job]:
        grids = (runs(quick, SEEDS, algo=algo, **SHARED | best(algo) | changes) for algo in algos)
        return [job for jobs in grids for job in jobs]

    blind, *sighted = NAMES
    longer = TASK | {"badges": BADGES[-1], "episodes": 20_000}
    cues: dict[str, Any] = {"distractors": 8, "episodes": 5000}
    return {
        "tuning": [job for algo in NAMES for job in trials(algo)],
        "badges": tuned(blind, badges=0) + tuned(*sighted, badges=BADGES),
        "longer": tuned(blind, "smadron", "iborm-vib", **longer),
        "default-loop": runs(quick, SEEDS, algo="iborm-vib", **longer)
        + runs(quick, SEEDS, algo="smadron", **longer | NETWORK | best("smadron")),
        "untuned": runs(quick, SEEDS, algo="smadron", **longer | NETWORK),
        "team": runs(quick, SEEDS, algo="iborm-vib", agents=TEAMS),
        "foraging": runs(quick, SEEDS, algo="iborm-vib", env=FORAGING),
        "seven": tuned(blind, "smadqn", "smadron", "iborm", agents=7),
        "cues": tuned(blind, "smadqn", "smadron", "iborm", **cues)
        + tuned("iborm-vib", lambda2=CUE_WEIGHTS, **cues),
    }


def work(job: Job, folder: Path) -> Result:
    """Trials are scored on test tasks of their own. Among strangers, z is probed too."""
    if job.config.seed == TUNING_SEED:
        return train_and_score(job, folder, seed=TUNING_SEED)
    result = train_and_score(job, folder)
    if job.settings.get("strangers") and job.algo != "dqn":
        result |= probe(load(folder))
    return result


def arms(results: list[Result], **where: Any) -> Arms:
    """The runs with these settings, under each method's name."""
    chosen = matching(results, **where)
    found = {name: matching(chosen, algo=algo) for algo, name in NAMES.items()}
    return {name: seeds for name, seeds in found.items() if seeds}


def compared(title: str, rows: Arms, measures: Sequence[str], *rivals: str) -> str:
    """A table of these measures, and of each row's lead in success over the `rivals`' rows."""
    header = [title, *(HEADINGS[measure] for measure in measures)]
    lines = [
        [name, *(cell(seeds, measure) for measure in measures)] for name, seeds in rows.items()
    ]
    for rival in rivals:
        header.append(f"lead over {rival}, points")
        theirs = by_seed(rows[rival], SUCCESS)
        for line, (name, seeds) in zip(lines, rows.items(), strict=True):
            line.append(difference(by_seed(seeds, SUCCESS), theirs, SUCCESS) * (name != rival))
    return table(header, lines)


def reading(results: Results) -> list[str]:
    teams = {"N=4": arms(results["badges"], badges=0), "N=7": arms(results["seven"])}
    return [
        compared(title, {name: rows[name] for name in teams["N=7"]}, SCORES, "blind")
        for title, rows in teams.items()
    ]


def compressing(results: Results, out: Path) -> list[str]:
    blind = arms(results["badges"], algo="dqn")  # it sees no badges, so one set of runs serves
    worn = {count: blind | arms(results["badges"], badges=count) for count in BADGES}
    plot_badges(worn, out / "badges.png")
    sighted = {name: seeds for name, seeds in worn[BADGES[-1]].items() if name not in blind}
    default_loop = arms(results["default-loop"])
    defaults = {
        "iborm-vib, defaults": default_loop["iborm-vib"],
        "smadron, tuned": default_loop["smadron"],
        "smadron, defaults": results["untuned"],
    }
    coded = {
        f"{count} badges": {name: worn[count][name] for name in WITH_A_CODE}
        for count in (BADGES[0], BADGES[-1])
    }
    coded[f"{BADGES[-1]} badges, default loop"] = default_loop | {
        "smadron, defaults": results["untuned"]
    }
    plot_information_plane(coded, out / "information-plane.png")
    return [
        *(compared(f"{count} badges", rows, SCORES, "smadron") for count, rows in worn.items()),
        compared(f"{BADGES[-1]} badges", sighted, ("action_accuracy", "badge_r2", "badge_share")),
        compared("20,000 episodes", arms(results["longer"]), SCORES, "smadron"),
        compared(
            "20,000 episodes, default loop", defaults, SCORES, "smadron, defaults", "smadron, tuned"
        ),
    ]


def misleading(results: Results) -> list[str]:
    rows = arms(results["cues"])
    del rows["iborm-vib"]
    for weight in CUE_WEIGHTS:
        rows[f"iborm-vib, λ2 = {weight:g}"] = arms(results["cues"], lambda2=weight)["iborm-vib"]
    return [compared("8 distractors", rows, (*SCORES, "action_accuracy", "cue_r2", "noise_r2"))]


def elsewhere(results: Results) -> list[str]:
    teams = {f"N={n}": arms(results["team"], agents=n)["iborm-vib"] for n in TEAMS}
    return [
        compared("the paper's task", teams, SCORES),
        compared("foraging", {FORAGING: results["foraging"]}, (SUCCESS, "team_return")),
    ]


def tuning(results: Results) -> list[str]:
    rows = []
    for algo, name in NAMES.items():
        chosen = best_settings(results["tuning"], algo)
        trials = (cell([trial], SUCCESS) for trial in arms(results["tuning"])[name])
        rows.append([name, ", ".join(f"{k} {v}" for k, v in chosen.items()), ", ".join(trials)])
    return [table(["method", "chosen", "success of each trial, %"], rows)]


def report(results: Results, out: Path) -> str:
    sections = {
        "1. Does reading behaviour help?": reading(results),
        "2. Does compression help?": compressing(results, out),
        "3. What can't it do?": misleading(results),
        "iborm-vib's defaults on other tasks": elsewhere(results),
        "Tuning": tuning(results),
    }
    return "\n".join([KEY, *("\n".join([f"## {k}\n", *v]) for k, v in sections.items())])


BOTTLENECK = Study(sweeps, report, work)
