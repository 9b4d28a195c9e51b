import csv
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT

import tinyiborm
from tinyiborm import UserError
from tinyiborm.envs.foraging import kind
from tinyiborm.envs.levers import LeversKind
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.lab.studies import foraging, partners, reading, sets, study
from tinyiborm.lab.studies.reproduction import STUDIES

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
def test_a_shortened_study_runs(name, words, picture, tmp_path, monkeypatch):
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
