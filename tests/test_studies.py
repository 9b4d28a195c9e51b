"""The studies of `reproduce`: their shared parts, their reports, and each in miniature."""

import csv
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT, build

import tinyiborm
from tinyiborm import UserError
from tinyiborm.envs.foraging import kind
from tinyiborm.envs.levers import LeversKind
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.lab import progress
from tinyiborm.lab.kinds import make_task
from tinyiborm.lab.runs import Run
from tinyiborm.lab.studies import foraging, paper, partners, reading, sets, study
from tinyiborm.lab.studies.reproduction import STUDIES
from tinyiborm.lab.sweeps.grid import grid

DATA = ROOT / "docs" / "data"


def parsed(text):
    try:
        return float(text)
    except ValueError:
        return text


def one_trial(trials):
    return {
        arm: {name: v[:1] if isinstance(v, list) else v for name, v in settings.items()}
        for arm, settings in trials.items()
    }


def changed_settings(row, job):
    known = ((parsed(row.get(name, "")), value) for name, value in job.plan.settings.items())
    return sum(cell not in ("", value, str(value)) for cell, value in known)


def from_published_data(name, out, monkeypatch):
    """Runs a study, with its CSV in the place of training. A run that isn't there is an error."""
    with open(DATA / f"{name}.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    used = set()

    def is_of(job, row):
        cells = {k: f"{v:.6g}" if isinstance(v, float) else str(v) for k, v in job.settings.items()}
        cells = {name: text.replace("\\", "/") for name, text in cells.items()}  # Windows' paths
        return row["algo"] == job.algo and cells.items() <= row.items()

    def look_up(jobs, folder, **_):
        found = []
        for job in jobs:  # Other rows may fit too, but they differ in some further setting.
            fitting = [row for row in rows if row["sweep"] == folder.name and is_of(job, row)]
            found.append(min(fitting, key=lambda row: changed_settings(row, job)))
        used.update((row["sweep"], row["run"]) for row in found)
        filled = [{key: parsed(text) for key, text in row.items() if text} for row in found]
        return [row | job.settings for row, job in zip(filled, jobs, strict=True)]

    monkeypatch.setattr(study, "run_jobs", look_up)
    for module in (study, reading):
        monkeypatch.setattr(module, "save", lambda *_: None)
    if name == "sets":  # Its scripts take too long to score again, so their rows are left out.
        monkeypatch.setattr(sets, "RIVALS", ())
    monkeypatch.setattr(partners, "crossplay", lambda *_: None)
    monkeypatch.chdir(out)  # The data name a pool of partners by its path.
    _, report = tinyiborm.reproduce(name, "results")
    assert used == {(row["sweep"], row["run"]) for row in rows}
    return report.read_text("utf-8")


@pytest.mark.parametrize("name", [name for name in STUDIES if (DATA / f"{name}.md").exists()])
def test_a_published_report_is_what_its_study_makes_of_the_data(name, tmp_path, monkeypatch):
    published = (DATA / f"{name}.md").read_text("utf-8").splitlines()
    scripts = tuple(f"| {rival} |" for rival in sets.RIVALS) * (name == "sets")
    made = from_published_data(name, tmp_path, monkeypatch).splitlines()
    assert made == [line for line in published if not line.startswith(scripts)]


@pytest.mark.parametrize(
    "name, words, picture",
    [
        ("fig4", "| iborm | 2 | 10.00 (10.00 to 10.00) |", "fig4.png"),
        ("reading", "| raw behaviour, tuned | 1 |", "reading.png"),
        ("sets", "| without the code z | 1 |", None),
        ("foraging", "| the last move alone, with hindsight | 1 |", None),
    ],
)
def test_a_study_in_miniature(name, words, picture, tmp_path, monkeypatch):
    for module, values in {
        study: {
            "QUICK_LENGTH": {"episodes": 10, "steps": 120},
            "QUICK_SEEDS": 1 + (name == "fig4"),
        },
        NavigationKind: {"test_episodes": 5},
        sets: {"SIZES": (3,), "AWKWARD_SIZES": (3,), "ABLATION_SIZES": (7,)}
        | {"STARTS": {"point": "one point"}},
        foraging: {"TASKS": {foraging.MAIN: 120}, "LEARNING_RATES": [0.003]},
        reading: {"ACQUAINTANCES": [5, 20], "RATES": {"learning_rate": [0.01]}}
        | {"VARIATIONS": {"no looks": {"looks": 0}}}
        | {name: one_trial(getattr(reading, name)) for name in dir(reading) if "TRIALS" in name}
        | {"STRANGERS": {"N=4": {"agents": 4}}},
        LeversKind: {"test_episodes": 2},
        kind: {"PLAYERS_AT_ONCE": 3},
        kind.ForagingKind: {"test_episodes": 2},
    }.items():
        for constant, value in values.items():
            monkeypatch.setattr(module, constant, value)
    with ThreadPoolExecutor(1) as here:  # In a thread, the patches hold.
        results, report = tinyiborm.reproduce(name, tmp_path, quick=True, executor=here)
    assert {result["status"] for result in results} == {"ok"}
    assert "The quick form" in (text := report.read_text("utf-8")) and words in text
    assert len(report.with_suffix(".csv").read_text().splitlines()) == 1 + len(results)
    assert not picture or (report.parent / picture).exists()


def test_a_study_overwrites_no_page_of_the_users(tmp_path):
    (tmp_path / "fig4.md").write_text("my notes")
    with pytest.raises(UserError, match="would overwrite .*fig4.md"):
        tinyiborm.reproduce("fig4", tmp_path)


RETURNS = {0.1: [0.9, 0.1], 0.2: [0.6, 0.6], 0.3: [5.0]}  # The last one's other seed fails.


def planted(job, folder, seed):
    return {"status": "ok", "mean_return": RETURNS[job.config.gamma][job.config.seed - seed]}


def test_tuning_takes_the_best_mean_on_tests_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "train_and_score", planted)
    with ThreadPoolExecutor(1) as here:
        lab = study.Lab(tmp_path, False, {"executor": here})
        best = lab.tune({"arm": {"algo": "dqn", "gamma": [*RETURNS]}}, [100, 101], test_seed=100)
    assert best == {"arm": {"algo": "dqn", "gamma": 0.2}}


@pytest.mark.parametrize(
    "last, episodes, area", [(10_000, 660, 0.95), (600, 10_000, 0.01), (0, 10_000, 0)]
)
def test_speed_and_area_keep_runs_that_ended_early(last, episodes, area, tmp_path):
    """The run wins from episode 500 on, so 80% of a window of 200 is reached 160 later."""
    Run(tmp_path, "iborm", grid()[0].plan.settings).write_config()
    rows = "".join(f"{n},{int(n > 500)}\n" for n in range(20, last + 1, 20))
    (tmp_path / "metrics.csv").write_text("episodes,success\n" * bool(last) + rows)
    assert paper.speed(tmp_path) == pytest.approx(
        {"episodes_to_80": episodes, "success_area": area}
    )


@pytest.mark.parametrize(
    "later, noise, word",
    [(1000, 100, "holds"), (100, 1000, "can't tell"), (100, 20, "doesn't hold")],
)
def test_a_verdict(later, noise, word):
    """A lead is worth having from 300 episodes, and the interval's half-width is 0.48 × noise."""
    arms = {
        "iborm": [{"seed": s, "episodes_to_80": 3000} for s in range(20)],
        "rival": [
            {"seed": s, "episodes_to_80": 3000 + later + noise * (-1) ** s} for s in range(20)
        ],
    }
    assert paper.verdict(arms, "rival", "episodes_to_80") == word


@pytest.mark.parametrize("agents, badges", [(2, 0), (7, 0), (4, 3)])
def test_the_script_for_strangers_finds_the_hidden_free_target_after_one_step(agents, badges, rng):
    task = NavigationKind(agents=agents, strangers=True, badges=badges).make()
    task.reset(rng, 200)
    free = task.of_learners(task.hidden)
    for _ in range(20):  # By then, most strangers have arrived and stand still.
        task.step(reading.free_target(task.observe()))
        assert np.mean(reading.free_target(task.observe()) == free) > 0.98


def test_repeats_are_counted_for_each_agent():
    def policy(task):
        """One waits, and the other turns every step. Neither loads, so all episodes are whole."""
        return np.tile([0, task.time % 2], (len(task.foods), 1))

    player = SimpleNamespace(task=make_task(foraging.MAIN), policy=policy)
    assert foraging.repeat_rate(player, 3) == 0.5


@pytest.mark.parametrize("variant, known", [("MoveOnly", [0, 1]), ("AllButMove", range(2, 25))])
def test_each_variant_sees_its_own_part_of_behaviour_alone(variant, known):
    method = build(f"{foraging.__name__}:{variant}", env=foraging.MAIN)
    behaviour = np.eye(26, 25, dtype="f")[:, None]  # Each row but the last has one feature.
    codes = method.encode(method.params, behaviour)
    assert np.flatnonzero((codes != codes[-1]).any((1, 2))).tolist() == list(known)


def test_each_sweep_of_a_study_has_its_own_estimate_of_the_time_left(monkeypatch, capsys):
    clock = iter([0, 0, 600, 600, 610])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    bar = progress.Progress()
    for done, total in [(0, 1), (1, 1), (0, 4), (1, 4)]:
        bar.show(done, total)
    assert capsys.readouterr().err.endswith("1/4 runs  0m 30s left\n")
