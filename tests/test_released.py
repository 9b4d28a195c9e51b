"""Programs and run folders of release 0.1.0 keep working. tests/released holds the examples
that have changed since."""

import runpy
import shutil
import sys
from unittest import mock

import matplotlib
import numpy as np
import pytest
from conftest import ROOT, SMALL, cli, trained

import tinyiborm
from tinyiborm.methods import METHODS

RELEASED = ROOT / "tests" / "released"


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUICK", "1")


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_the_lesson_on_a_method_of_ones_own():
    matplotlib.use("agg")
    with mock.patch.dict(METHODS):
        runpy.run_path(str(RELEASED / "07_your_own_method.py"))
        single, double = (trained("double-iborm", double=d, **SMALL) for d in (False, True))
    np.testing.assert_equal(single.params, trained("iborm", **SMALL).params)
    assert (double.params["decision"] != single.params["decision"]).any()


def test_the_simple_spread_example(capsys):
    pytest.importorskip("mpe2")
    runpy.run_path(str(ROOT / "examples/simple_spread.py"), run_name="__main__")
    assert capsys.readouterr().out.count("mean return") == 4


def test_the_pytorch_port(monkeypatch):
    pytest.importorskip("torch")
    tinyiborm.export("pretrained:iborm", "ours.npz")
    monkeypatch.setattr(sys, "argv", ["port", "ours.npz", "theirs.npz"])
    runpy.run_path(str(RELEASED / "pytorch_port.py"), run_name="__main__")
    assert cli("check-port", "ours.npz", "theirs.npz").exit_code == 0


@pytest.mark.parametrize("algo", ["iborm", "smadron", "smadqn"])
def test_a_run_of_format_1_goes_on_as_that_release_took_it_on(algo, tmp_path):
    """continued.npz has the weights that 0.1.0 reached from the same folders."""
    run = shutil.copytree(ROOT / "tests" / "format1" / algo, tmp_path / "run")
    method = tinyiborm.load(tinyiborm.train(out=run, resume=True))
    critics = getattr(method, "estimators", {}) if algo == "iborm" else {}
    ours = method.params | {name: critic.params["critic"] for name, critic in critics.items()}
    for name, weights in ours.items():
        expected = np.load(RELEASED / "continued.npz")[f"{algo}/{name}"]
        np.testing.assert_allclose(weights, expected, atol=2e-5, err_msg=name)
