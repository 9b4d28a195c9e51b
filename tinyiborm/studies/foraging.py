"""IBORM and its baselines on Level-Based Foraging, beside the textbook's curves."""

from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, Array, Arrays
from tinyiborm.envs.foraging.rules import Rules
from tinyiborm.envs.foraging.views import LAST_MOVE
from tinyiborm.envs.protocol import Rollout
from tinyiborm.experiments.runs import Run, Trained
from tinyiborm.methods.iborm import Iborm
from tinyiborm.plots.canvas import new_figure, panels, save
from tinyiborm.studies.study import Results, Study, runs
from tinyiborm.sweeps.grid import Job, grid
from tinyiborm.sweeps.jobs import Result, train_and_score
from tinyiborm.sweeps.summaries import by_seed, cell, matching, table
from tinyiborm.sweeps.tables import KEY, difference, shown

TASKS = {
    "foraging-8x8-2p-3f": 1_000_000,
    "foraging-8x8-2p-2f-coop": 1_000_000,
    "foraging-10x10-3p-3f": 2_000_000,
}
MAIN, _, HARDEST = TASKS
ARMS: dict[str, dict[str, Any]] = {
    name: {"algo": name} for name in ("dqn", "vdn", "qmix", "a2c", "smadron")
} | {
    "iborm": {"algo": "iborm", "hindsight": False},
    "iborm with hindsight": {"algo": "iborm", "hindsight": True},
}
LEARNING_RATES, TUNING_SEEDS, TUNING_STEPS = (0.001, 0.003, 0.01), (100, 101), 400_000
RAW_STEPS, QUICK_STEPS = 3_900_000, 20_000

# Team return on MAIN with ε = 0.05, as the mean of five seeds. From the data of Albrecht,
# Christianos and Schäfer's textbook (marl-book/marl-book-exercises, deep_marl_data).
TEXTBOOK_STEPS = (200_000, 1_000_000, 2_000_000, 3_000_000, 3_900_000)
TEXTBOOK = {
    "dqn": (0.14, 0.23, 0.64, 0.88, 0.93),
    "vdn": (0.11, 0.16, 0.50, 0.88, 0.97),
    "qmix": (0.03, 0.05, 0.15, 0.21, 0.47),
}


class MoveOnly(Iborm):
    """IBORM, shown nothing of a teammate but its last move."""

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        return super().encode(params, behaviour * (np.arange(behaviour.shape[-1]) < LAST_MOVE))


class AllButMove(Iborm):
    """IBORM, shown where a teammate stands, but not its last move."""

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        return super().encode(params, behaviour * (np.arange(behaviour.shape[-1]) >= LAST_MOVE))


PARTS = {
    "the last move alone": f"{__name__}:MoveOnly",
    "all but the last move": f"{__name__}:AllButMove",
}


def returns(results: list[Result], **where: Any) -> dict[int, float]:
    return by_seed(results, "team_return", **where)


def best_rate(tuning: list[Result], arm: str) -> float:
    """The learning rate with the highest mean over the tuning seeds. A failed run counts as 0."""

    def score(rate: float) -> float:
        found = returns(tuning, learning_rate=rate, **ARMS[arm])
        return fmean(found.get(seed, 0) for seed in TUNING_SEEDS)

    return max(LEARNING_RATES, key=score)


def sweeps(quick: bool, so_far: Results) -> dict[str, list[Job]]:
    def jobs(env: str, steps: int, seed: Any = None, **axes: Any) -> list[Job]:
        seed = seed or range(2 if quick else 5)
        return grid(env=env, steps=QUICK_STEPS if quick else steps, seed=seed, **axes)

    rates = {arm: best_rate(so_far.get("tuning", []), arm) for arm in ARMS}
    seeds = TUNING_SEEDS[:1] if quick else TUNING_SEEDS
    trials = (
        jobs(HARDEST, TUNING_STEPS, seeds, learning_rate=LEARNING_RATES, **settings)
        for settings in ARMS.values()
    )
    compared = (
        jobs(env, steps, learning_rate=rates[arm], **settings)
        for env, steps in TASKS.items()
        for arm, settings in ARMS.items()
    )
    with_hindsight = {"hindsight": True, "learning_rate": rates["iborm with hindsight"]}
    return {
        "tuning": sum(trials, []),
        "tasks": sum(compared, []),
        "defaults": sum((jobs(env, steps, algo="iborm") for env, steps in TASKS.items()), []),
        "raw": jobs(MAIN, RAW_STEPS, algo="vdn", view="raw"),
        "parts": jobs(MAIN, TASKS[MAIN], algo=PARTS.values(), **with_hindsight),
        "navigation": runs(quick, 5, hindsight=[True, False]),
    }


def repeat_rate(player: Any, episodes: int = 200) -> float:
    """How often an agent's action is the one that it took a step before."""
    player.task.reset(np.random.default_rng([0, EVALUATION]), episodes)
    rollout, history = Rollout(player.task, episodes), []
    for actions, _ in rollout.play(player.policy):
        history.append(np.full((episodes, actions.shape[1]), -1))  # once an episode has ended
        history[-1][rollout.live] = actions
    earlier, later = np.array(history[:-1]), np.array(history[1:])
    return float((earlier == later)[later >= 0].mean())


def curve(folder: Path) -> tuple[Array, Array]:
    """The steps at each round's end, and its team return. The last round is cut off unscored."""
    run = Run.open(folder)
    metrics, players = run.metrics(), Rules.named(run.settings["env"]).players
    scored = ~np.isnan(metrics["mean_return"])
    return metrics["steps"][scored], players * metrics["mean_return"][scored]


def area(steps: Array, team_return: Array) -> float | None:
    """The mean of a curve over the steps, however long each round was."""
    weights = np.diff(steps, prepend=0)
    return float(np.average(team_return, weights=weights)) if len(steps) else None


def work(job: Job, folder: Path) -> Result:
    """Tuning runs are scored on other episodes than the runs that are reported."""
    result = train_and_score(job, folder, seed=int(job.config.seed in TUNING_SEEDS))
    result["repeat_rate"] = repeat_rate(Trained.open(folder, plan=job.plan).method)
    return result | ({"return_area": area(*curve(folder))} if "env" in job.settings else {})


def scored_runs(results: list[Result], **where: Any) -> list[str]:
    return [r["run"] for r in matching(results, **where) if "team_return" in r]


def curves(folder: Path, results: list[Result], at: Array, **where: Any) -> Array:
    """Each seed's training return at these steps, as (seeds, steps)."""
    found = [curve(folder / run) for run in scored_runs(results, **where)]
    return np.array([np.interp(at, *points) for points in found if len(points[0])])


def draw_curves(axis: Any, seeds: Array, at: Array, **style: Any) -> None:
    """The mean, in a band from the lowest seed to the highest."""
    if len(seeds):
        (line,) = axis.plot(at / 1e6, seeds.mean(0), **style)
        axis.fill_between(at / 1e6, seeds.min(0), seeds.max(0), color=line.get_color(), alpha=0.15)
    axis.set(xlabel="millions of steps", ylabel="team return in training", ylim=(0, 1.02))


def timeline(results: list[Result], env: str) -> Array:
    steps = next(result["steps"] for result in results if result["env"] == env)
    return np.linspace(0, steps, 101)[1:]


def draw_tasks(results: list[Result], out: Path) -> None:
    figure, axes = panels(len(TASKS))
    for axis, env in zip(axes, TASKS, strict=True):
        at = timeline(results, env)
        for index, (arm, settings) in enumerate(ARMS.items()):
            seeds = curves(out / "tasks", results, at, env=env, **settings)
            draw_curves(axis, seeds, at, label=arm, color=f"C{index}")
        axis.set_title(env, fontsize=10)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(ARMS))
    save(figure, out / "foraging-curves.png")


def draw_beside_textbook(results: Results, out: Path) -> None:
    """An episode of IBORM's first seed, and our curves with the textbook's."""
    figure = new_figure(10, 4)
    board, chart = figure.subfigures(1, 2, width_ratios=(2, 3))
    for run in scored_runs(results["tasks"], env=MAIN, **ARMS["iborm"])[:1]:
        trained = Trained.open(out / "tasks" / run)
        last: Any = list(trained.plan.kind.film(trained.method, seed=0))[-1]
        last(board)
    axis = chart.add_subplot(title=MAIN)
    for label, colour, sweep, arm in (
        ("iborm, relative view", "C5", "tasks", "iborm"),
        ("vdn, relative view", "C1", "tasks", "vdn"),
        ("vdn, raw view", "C9", "raw", "vdn"),
    ):
        at = timeline(results[sweep], MAIN)
        seeds = curves(out / sweep, results[sweep], at, env=MAIN, **ARMS[arm])
        draw_curves(axis, seeds, at, label=label, color=colour)
    for (name, values), marker in zip(TEXTBOOK.items(), "so^", strict=True):
        millions = np.divide(TEXTBOOK_STEPS, 1e6)
        axis.plot(millions, values, f"{marker}:", color="0.4", label=f"textbook's {name}, raw view")
    axis.spines[["top", "right"]].set_visible(False)
    chart.legend(loc="outside lower center", ncols=2, fontsize=9, frameon=False)
    save(figure, out / "foraging.png")


def share(values: Any) -> str:
    return shown(list(values), "team_return", (0, 1))


def textbook_table(results: Results, out: Path) -> str:
    rows = [[f"textbook's {name}", *(f"{v:.2f}" for v in row)] for name, row in TEXTBOOK.items()]
    for label, sweep in (("vdn, raw view", "raw"), ("vdn, relative view", "tasks")):
        at = np.array([s for s in TEXTBOOK_STEPS if s <= timeline(results[sweep], MAIN)[-1]])
        seeds = curves(out / sweep, results[sweep], at, env=MAIN, algo="vdn")
        cells = [share(column) for column in seeds.T]
        rows.append([label, *cells, *"–" * (len(TEXTBOOK_STEPS) - len(cells))])
    return table(["steps", *(f"{steps / 1e6:g}M" for steps in TEXTBOOK_STEPS)], rows)


def hindsight_table(results: Results) -> str:
    def row(label: str, sweep: str, **where: Any) -> list[str]:
        found = results[sweep]
        score = cell(found, "success_rate", **where), cell(found, "repeat_rate", **where)
        return [label, share(returns(found, **where).values()), *score]

    rows = [
        row("foraging, no hindsight", "tasks", env=MAIN, **ARMS["iborm"]),
        row("foraging, hindsight", "tasks", env=MAIN, **ARMS["iborm with hindsight"]),
        *(row(f"foraging, hindsight of {part}", "parts", algo=PARTS[part]) for part in PARTS),
        row("navigation, no hindsight", "navigation", hindsight=False),
        row("navigation, hindsight", "navigation", hindsight=True),
    ]
    return table(["iborm", "team return", "success", "actions repeated"], rows)


def report(results: Results, out: Path) -> str:
    compared, tuning = results["tasks"], results["tuning"]
    draw_tasks(compared, out)
    draw_beside_textbook(results, out)

    def by_task(measure: str) -> list[dict[str, dict[int, float]]]:
        return [{a: by_seed(compared, measure, env=env, **ARMS[a]) for a in ARMS} for env in TASKS]

    scores, areas = by_task("team_return"), by_task("return_area")
    final = [[arm, *(share(task[arm].values()) for task in scores)] for arm in ARMS]
    untuned = (returns(results["defaults"], env=env).values() for env in TASKS)
    final.append(["iborm, default learning rate", *map(share, untuned)])
    leads = [
        [f"iborm − {arm}", *(difference(t["iborm"], t[arm], "team_return") for t in scores)]
        for arm in ARMS
        if arm != "iborm"
    ]
    speed = [[arm, *(shown(list(t[arm].values()), "return_area") for t in areas)] for arm in ARMS]
    trials = [
        [
            arm,
            *(share(returns(tuning, learning_rate=r, **settings).values()) for r in LEARNING_RATES),
            best_rate(tuning, arm),
        ]
        for arm, settings in ARMS.items()
    ]
    return "\n".join(
        [
            KEY,
            table(["greedy team return", *TASKS], final),
            table(["paired by seed", *TASKS], leads),
            table(["mean team return over training", *TASKS], speed),
            f"Team return in training on {MAIN}, with ε = 0.05:\n",
            textbook_table(results, out),
            f"On the raw view, vdn's greedy return is {share(returns(results['raw']).values())}.\n",
            hindsight_table(results),
            f"Tuning on {HARDEST}:\n",
            table(["learning rate", *LEARNING_RATES, "chosen"], trials),
        ]
    )


FORAGING = Study(sweeps, report, work)
