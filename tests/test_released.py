"""Run folders of earlier releases open whole, and go on as those releases took them on.

Each folder holds stopped runs, and in continued.npz the weights that its release then reached.
"""

import json
import runpy
import shutil

import numpy as np
import pytest
from conftest import ROOT, rows_logged

import tinyiborm
from tinyiborm.engine.state import snapshot
from tinyiborm.experiments.runs import Run
from tinyiborm.methods import METHODS
from tinyiborm.methods.vdn import Vdn

FOLDERS = [path.parent for path in sorted(ROOT.glob("tests/format?/*/config.json"))]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda p: f"{p.parent.name}-{p.name}")
def test_an_old_run_opens_and_resumes(folder, tmp_path):
    if "-v" in Run.open(folder).settings.get("env", ""):
        pytest.importorskip("gymnasium")
    copy = shutil.copytree(folder, tmp_path / "run")
    saved, method = Run.open(copy).checkpoint(), tinyiborm.load(copy)
    for name, value in snapshot(method).items():
        if "optimizer/" in name and folder.name == "dqn-mountain-car":
            continue  # Its loss had another weight. Where it ends up shows that it was migrated.
        # A checkpoint used to hold the empty rows of a replay too.
        expected = saved[name][: len(value)] if "/columns/" in name else saved[name]
        np.testing.assert_array_equal(value, expected, err_msg=name)

    method = tinyiborm.load(tinyiborm.train(out=copy, resume=True))
    assert rows_logged(copy) > rows_logged(folder)
    estimators = getattr(method, "estimators", {}).items()
    ours = method.params | {k: each.params["critic"] for k, each in estimators if each.saved}
    for key, expected in np.load(folder.parent / "continued.npz").items():
        run, _, name = key.partition("/")
        if run == folder.name:
            np.testing.assert_allclose(ours[name], expected, atol=2e-5, err_msg=name)


def test_an_old_run_of_a_users_own_q_learner_opens(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "mine", type("Mine", (Vdn,), {}))
    path = shutil.copytree(ROOT / "tests/format2/vdn", tmp_path / "run") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"algo": "mine"}))
    ours, theirs = (tinyiborm.evaluate(run, 5) for run in (path.parent, ROOT / "tests/format2/vdn"))
    assert ours == theirs


def test_the_simple_spread_example(capsys, tmp_path, monkeypatch):
    pytest.importorskip("mpe2")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUICK", "1")
    runpy.run_path(str(ROOT / "examples/simple_spread.py"), run_name="__main__")
    assert capsys.readouterr().out.count("mean return") == 4
