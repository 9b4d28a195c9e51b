"""The paper's Table 1, with seeds, yardsticks, a small search, and the authors' settings."""

from pathlib import Path
from typing import Any

from tinyiborm.experiments.evaluation import evaluate
from tinyiborm.experiments.runs import Run
from tinyiborm.studies.study import METHODS, Results, Study, runs
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import Result, train_and_score
from tinyiborm.sweeps.summaries import by_seed, cell, table
from tinyiborm.sweeps.tables import KEY, difference, shown

PRINTED = {  # Jin, Wei, Yuan and Zhang (2021), Table 1
    "smadqn": {3: 98.2, 4: 97.8, 5: 96.1, 6: 91.2, 7: 0.0},
    "smadron": {3: 98.9, 4: 96.9, 5: 92.9, 6: 93.5, 7: 82.5},
    "iborm": {3: 99.3, 4: 98.1, 5: 97.1, 6: 93.5, 7: 87.8},
}
SEARCH = {"learning_rate": [0.002, 0.005], "gamma": [0.2, 0.6]}  # holds the shared settings
SEARCH_HEADER = ["search at N=6", "best of 4 trials", "success with those, %", "with stable's, %"]
SEARCH_SEED = 100  # trains a trial and draws its test tasks; no reported run uses it
# Every setting that the paper prints, and the best choices that we found where it is silent.
BEST_CHOICES = {"preset": "paper", "init": "authors", "code_activation": "tanh", "code_scale": 0.1}
AUTHORS = {"preset": "paper", "optimizer": "rmsprop", "init": "authors"}
LABELS = {  # of the sweeps, whose keys are the names of their folders
    "stable": "stable preset",
    "paper": "paper preset",
    "refilled": "paper preset with our best choices",
    "authors": "settings of the authors' code",
    "independent": "independent learners",
}
# The worst-off agent's return in the authors' released SMADQN curves, over parts of the run.
THEIR_RETURNS = {
    (10, 20): {3: -1.42, 4: -2.92, 5: -6.46, 6: -12.67},  # from and to, in percent
    (90, 100): {3: -0.71, 4: -1.44, 5: -1.97, 6: -3.48},
}


def team_sizes(quick: bool) -> list[int]:
    return [3, 4] if quick else [3, 4, 5, 6, 7]


def stable_runs(quick: bool) -> list[Job]:
    return runs(quick, 5, algo=METHODS, agents=team_sizes(quick))


def sweeps(quick: bool, done: Results) -> dict[str, list[Job]]:
    sizes = team_sizes(quick)
    plan = {
        "stable": stable_runs(quick),
        "paper": runs(quick, 3, algo=METHODS, agents=sizes, preset="paper"),
        "refilled": runs(quick, 3, algo=METHODS, agents=sizes, **BEST_CHOICES),
        "authors": [
            job
            for n in sizes  # they divide the squared error by N
            for job in runs(quick, 3, algo="smadqn", agents=n, lambda1=round(1 / n, 4), **AUTHORS)
        ],
        "independent": runs(quick, 3, algo="a2c", agents=sizes),
        "set": runs(quick, 3, algo="iborm-set"),
        "search": runs(
            quick, range(SEARCH_SEED, SEARCH_SEED + 1), algo=METHODS, agents=6, **SEARCH
        ),
    }
    plan["searched"] = [
        job
        for algo in METHODS
        for job in runs(quick, 3, algo=algo, agents=6, **winner(done.get("search", []), algo))
    ]
    return plan


def winner(trials: list[Result], algo: str) -> dict[str, Any]:
    own = [trial for trial in trials if trial["algo"] == algo]
    best = max(own, key=lambda trial: trial.get("success_rate", 0), default={})
    return {name: best[name] for name in SEARCH if name in best}


def work(job: Job, folder: Path) -> Result:
    result = train_and_score(job, folder, seed=SEARCH_SEED * (job.config.seed == SEARCH_SEED))
    if job.algo == "iborm-set":  # one model for every N
        for agents in team_sizes(quick=False):
            scores = evaluate(folder, agents=agents)
            result |= {
                f"{name}@{agents}": scores[name] for name in ("success_rate", "steps_over_optimal")
            }
    return result


def beside_the_authors(results: list[Result], folder: Path) -> str:
    finished = [result for result in results if result["status"] == "ok"]
    curves = [Run.open(folder / result["run"]).metrics()["worst_return"] for result in finished]
    rows: list[list[Any]] = []
    for (start, end), theirs in THEIR_RETURNS.items():
        measure, part = f"worst_return_to_{end}_percent", f"{start}% to {end}% of the run"
        for result, curve in zip(finished, curves, strict=True):
            first = len(curve) * start // 100
            result[measure] = float(curve[first : max(first + 1, len(curve) * end // 100)].mean())
        rows.append([f"{part}: ours", *(cell(finished, measure, agents=n) for n in theirs)])
        rows.append([f"{part}: the authors'", *theirs.values()])
    return table(["return of SMADQN's worst-off agent", *(f"N={n}" for n in theirs)], rows)


def report(results: Results, out: Path) -> str:
    stable = results["stable"]
    sizes = sorted({result["agents"] for result in stable})
    columns = [f"N={n}" for n in sizes]
    scripted = {name: {n: evaluate(name, agents=n) for n in sizes} for name in ("rank", "optimal")}

    def rows(sweep: str, measure: str) -> list[list[str]]:
        algos = dict.fromkeys(result["algo"] for result in results[sweep])
        return [
            [
                f"{algo}, {LABELS[sweep]}",
                *(cell(results[sweep], measure, algo=algo, agents=n) for n in sizes),
            ]
            for algo in algos
        ]

    def ours(measure: str) -> list[list[str]]:
        one_model = (list(by_seed(results["set"], f"{measure}@{n}").values()) for n in sizes)
        return [
            *rows("stable", measure),
            *rows("independent", measure),
            ["iborm-set", *(shown(values, measure) for values in one_model)],
            *(
                [name, *(shown([by_n[n][measure]], measure) for n in sizes)]
                for name, by_n in scripted.items()
            ),
        ]

    def lead(sweep: str, rival: str, n: int) -> str:
        ours, theirs = (
            by_seed(results[sweep], "success_rate", algo=a, agents=n) for a in ("iborm", rival)
        )
        return difference(ours, theirs, "success_rate")

    success: list[list[Any]] = [
        *ours("success_rate"),
        *rows("paper", "success_rate"),
        *rows("refilled", "success_rate"),
        *rows("authors", "success_rate"),
        *(
            [f"{algo}, as printed in the paper", *(PRINTED[algo][n] for n in sizes)]
            for algo in METHODS
        ),
    ]
    leads = [
        [f"iborm − {rival}, {LABELS[sweep]}", *(lead(sweep, rival, n) for n in sizes)]
        for sweep in ("stable", "paper", "refilled")
        for rival in METHODS[:2]
    ]
    searched = [
        [
            algo,
            ", ".join(f"{name} {value}" for name, value in winner(results["search"], algo).items()),
            cell(results["searched"], "success_rate", algo=algo),
            cell(stable, "success_rate", algo=algo, agents=6),
        ]
        for algo in METHODS
    ]
    return "\n".join(
        [
            KEY,
            table(["success, %", *columns], success),
            table(["steps over optimal", *columns], ours("steps_over_optimal")),
            table(["paired difference in success, points", *columns], leads),
            table(SEARCH_HEADER, searched),
            beside_the_authors(results["authors"], out / "authors"),
        ]
    )


TABLE1 = Study(sweeps, report, work)
