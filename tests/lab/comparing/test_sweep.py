import csv
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest
from conftest import ROOT, cli, flags, needs_extras, refused

import tinyiborm
from tests.shared.partners import Tug, ones, zeros
from tests.shared.sweeps import BRIEF
from tinyiborm.lab.sweeps import executors


@needs_extras
@pytest.mark.parametrize(
    "line, words",
    [
        ("iborm,iborm-set --agents 3 --strangers", "iborm-set trains on plain navigation"),
        ("iborm,iborm-set", "give one --agents for both"),
        ("dqn,ddpg", "dqn would run with --env navigation, and ddpg with --env Pendulum-v1"),
        ("dqn,ddpg --env Pendulum-v1", "dqn needs discrete actions"),
        ("dqn,ddpg --env navigation", "ddpg needs continuous actions"),
        ("dqn --env navigation,CartPole-v1 --agents 4", "CartPole-v1 doesn't use --agents"),
        ("dqn --env toys:Cue --env-arg size=1,2", "can't make toys:Cue"),
    ],
)
def test_incomparable_tasks_are_refused_before_anything_is_written(line, words, tmp_path):
    assert words in refused("sweep", "--out", tmp_path / "out", "--algo", *line.split())
    assert not (tmp_path / "out").exists()


@needs_extras
def test_a_caveat_is_printed_before_the_runs_start(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "open_pool", lambda *_: sys.exit(3))
    result = cli("sweep", "--out", tmp_path, "--algo", "iborm,dqn", "--agents", "3,12,20")
    assert result.exit_code == 3 and result.stderr.count("--algo iborm-set learns") == 4


@needs_extras
def test_a_variant_in_a_users_file_is_swept_against_iborm_on_their_task(tmp_path):
    shutil.copy(ROOT / "tests" / "toys.py", tmp_path / "mine.py")
    line = "sweep --out s --jobs 1 --algo iborm,mine:Cautious --caution 0.1,0.9 --env mine:Cue"
    words = [*line.split(), "--env-arg", "learners=1,2", "--env-arg", "height=2", *flags(BRIEF)]
    words += ["--interests", "shared", "--no-team-reward"]
    done = subprocess.run(
        [sys.executable, ROOT / "cli.py", *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader((tmp_path / "s/results.csv").read_text().splitlines()))
    assert [row["learners"] for row in rows] == list("121212")
    for row in rows:
        per_agent = float(row["team_return"]) / int(row["learners"])
        assert per_agent == pytest.approx(float(row["mean_return"]), abs=1e-5)
    assert "| arm | seeds | team_return | success_rate, % | return of agent 0 |" in done.stdout
    assert "| iborm height=2 learners=2 | 40 steps | its own reward | False |" in done.stdout
    assert done.stdout.count("learners=2 − mine:Cautious height=2 learners=2 caution=0.9 |") == 1
    assert done.stdout.count(" − ") == 6 and (tmp_path / "s/curves.png").exists()


def test_a_sweep_reports_each_arms_test_partners_and_resumes_without_its_pool(sweep, tmp_path):
    sweep("pool")
    axes = {"partners": [["pool", "top"], ["left"]], "test_partners": ["top", "right"]}
    rows = sweep("out", **axes)
    expected = ["training partners: top; unseen: right", "unseen: top, right"]
    assert [row["scored_with"] for row in rows] == expected
    assert all(words in rows.report for words in expected)
    assert [(row["met top"], row["met right"]) for row in rows] == [(True, False), (False, False)]
    each = tinyiborm.evaluate(tmp_path / "out" / rows[0]["run"])["partners"]
    assert rows[0]["team_return with right"] == each["right"]["team_return"]
    shutil.rmtree("pool")
    (tmp_path / "out" / rows[0]["run"] / "result.json").unlink()
    assert sweep("out", **axes) == rows


def test_different_partner_functions_are_different_arms(sweep):
    pytest.importorskip("cloudpickle")
    pools = [[lambda seen, a=action: np.full(seen.own.shape[:2], a)] for action in (0, 1, 5)]
    assert len({row["partners"] for row in sweep("out", partners=pools)}) == 3


def test_seeds_with_different_pools_never_share_an_arm(sweep):
    sweep("pool")
    sweep("league", partners=["pool"])
    sweep("pool", seed=1)
    with pytest.raises(tinyiborm.UserError, match="pool changed since"):
        sweep("league", partners=["pool"], seed=[0, 1])


def test_a_sweep_recognises_its_runs_after_their_partners_have_moved(sweep, tmp_path):
    sweep("pool")
    (row,) = sweep("league", partners=["pool"])
    shutil.move("pool", "elsewhere")
    assert [again["run"] for again in sweep("league", partners=["elsewhere"])] == [row["run"]]


def test_a_sweep_shows_training_and_unseen_partners_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("tinyiborm.lab.comparing.sweep"), "_draw", lambda *_: None)
    axes = {"partners": [zeros], "test_partners": [zeros, ones], "gamma": [0.1, 0.2], "steps": 9}
    with ThreadPoolExecutor(1) as here:
        rows = tinyiborm.sweep(tmp_path, algo="dqn", task=Tug(), executor=here, **axes)
    met, unseen = (rows[0][f"own_return with {group} partners"] for group in ("training", "unseen"))
    assert met == rows[0]["own_return with zeros()"] == pytest.approx(unseen + 10)
    assert (
        "| seeds | own_return with training partners | own_return with unseen partners |\n"
        in rows.report
    )
    assert "| dqn gamma=0.1 − dqn gamma=0.2 |" in rows.report
