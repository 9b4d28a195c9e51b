"""Run folders of earlier releases open whole, and go on as those releases took them on.

Each folder holds stopped runs, and in continued.npz the weights that its release then reached.
"""

import json
import shutil

import numpy as np
import pytest
from conftest import ROOT, rows_logged

import tinyiborm
from tinyiborm.engine.state import snapshot
from tinyiborm.lab.runs import Run
from tinyiborm.methods import METHODS
from tinyiborm.methods.vdn import Vdn

FOLDERS = [path.parent for path in sorted(ROOT.glob("tests/format?/*/config.json"))]
# Since format 5, A2C cuts its segments elsewhere and DDPG draws other noise. Their old runs open
# whole and resume, but reach other weights than their releases did.
OTHER_LOOP_TODAY = ("a2c", "ddpg")
PPO_NAMES = {
    "value_scale/mean": "returns/centre",
    "value_scale/variance": "returns/variance",
    "value_scale/updates": "returns/rounds",
    "advantage_scale/std": "advantage_spread",
    "advantage_scale/is_waiting": "met_no_difference",
    "entropy_floor/boost": "entropy_boost",
}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda p: f"{p.parent.name}-{p.name}")
def test_an_old_run_opens_and_resumes(folder, tmp_path):
    if "-v" in (env := Run.open(folder).settings.get("env", "")) or "_v" in env:
        pytest.importorskip("mpe2" if "_v" in env else "gymnasium")
    copy = shutil.copytree(folder, tmp_path / "run")
    saved, method = Run.open(copy).checkpoint(), tinyiborm.load(copy)
    for name, value in snapshot(method).items():
        if "optimizer/" in name and folder.name == "dqn-mountain-car":
            continue  # Its loss had another weight. Where it ends up shows that it was migrated.
        if name.startswith(("advantage_scale/", "entropy_floor/")) and "format3" in folder.parts:
            continue  # Format 3's PPO had none of these.
        name = PPO_NAMES.get(name, name)
        # A checkpoint used to hold the empty rows of a replay too.
        expected = saved[name][: len(value)] if "/columns/" in name else saved[name]
        np.testing.assert_array_equal(value, expected, err_msg=name)

    method = tinyiborm.load(tinyiborm.train(out=copy, resume=True))
    assert rows_logged(copy) > rows_logged(folder)
    estimators = getattr(method, "estimators", {}).items()
    ours = method.params | {k: each.params["critic"] for k, each in estimators if each.saved}
    for key, expected in np.load(folder.parent / "continued.npz").items():
        run, _, name = key.partition("/")
        if run == folder.name and not run.startswith(OTHER_LOOP_TODAY):
            np.testing.assert_allclose(ours[name], expected, atol=2e-5, err_msg=name)


@pytest.mark.parametrize(
    "folder, expected",
    [
        (path.parent / name, score)
        for path in sorted(ROOT.glob("tests/format?/scores.json"))
        for name, score in json.loads(path.read_text()).items()
        if name != "partnered"
    ],
    ids=lambda value: "-".join(value.parts[-2:]) if hasattr(value, "parts") else "",
)
def test_an_old_run_scores_as_it_did(folder, expected):
    pytest.importorskip("mpe2")
    assert tinyiborm.evaluate(folder, 5)["mean_return"] == pytest.approx(expected, rel=1e-5)


def test_ppo_of_format_3_keeps_its_settings():
    config = tinyiborm.load(ROOT / "tests/format3/ppo").config
    assert (config.gamma, config.epochs, config.entropy_floor) == (0.95, 1, 0)


def waits(seen):
    return np.zeros(seen.own.shape[:2], int)


def test_a_run_of_format_3_recognises_its_partners_and_accepts_its_function_again(tmp_path):
    partners = tinyiborm.evaluate(ROOT / "tests/format3/partnered", 2)["partners"]
    assert {name: found["seen"] for name, found in partners.items()} == {
        "left": False,
        "mate": True,
    }
    run = shutil.copytree(ROOT / "tests/format3/others/with-function", tmp_path / "run")
    tinyiborm.train(out=run, resume=True, partners=[waits])
    scores = tinyiborm.evaluate(run, 2, partners=[waits])
    assert scores["finished"] and scores["partners"]["waits()"]["seen"]


def test_a_sweep_of_format_3_keeps_its_long_names_and_takes_new_seeds_and_arms(tmp_path):
    out = shutil.copytree(ROOT / "tests/format3/sweeps/long-names", tmp_path / "s")
    old = sorted(path.name for path in out.glob("ppo*"))
    shared = {"env": "foraging-5x5-2p-1f", "steps": 400, "test_episodes": 5, "hidden1": 4}
    shared |= {"hidden2": 4, "partners": ["top", "left"], "jobs": 1}
    assert [row["algo"] for row in tinyiborm.sweep(out, algo="a2c", **shared)] == ["a2c", "ppo"]
    rows = tinyiborm.sweep(out, algo="ppo", update_every=200, seed=range(3), **shared)
    assert [row["run"] for row in rows[:2]] == old and len(rows[2]["run"]) <= 64
    assert Run.open(out / rows[2]["run"]).settings["gamma"] == 0.95 and "| ppo | 3 |" in rows.report


def test_an_old_run_of_a_users_own_q_learner_opens(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "mine", type("Mine", (Vdn,), {}))
    path = shutil.copytree(ROOT / "tests/format2/vdn", tmp_path / "run") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"algo": "mine"}))
    ours, theirs = (tinyiborm.evaluate(run, 5) for run in (path.parent, ROOT / "tests/format2/vdn"))
    assert ours == theirs
