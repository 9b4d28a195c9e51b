import numpy as np
import pytest
from conftest import ROOT, SMALL, cli

import tinyiborm


@pytest.fixture(scope="module")
def port():
    pytest.importorskip("torch")
    return pytest.importorskip("pytorch_port")


def verdict(run, tmp_path, answer):
    ours, theirs = tmp_path / "ours.npz", tmp_path / "theirs.npz"
    assert cli("export", run, "--out", ours).exit_code == 0
    np.savez(theirs, **answer(dict(np.load(ours))))
    result = cli("check-port", ours, theirs)
    return result.exit_code, result.stdout


@pytest.mark.parametrize(
    "algo, settings",
    [("iborm", {"preset": "paper"}), ("smadron", {"code_scale": 0.5}), ("smadqn", {})],
)
def test_the_pytorch_port_agrees(port, algo, settings, tmp_path):
    run = tinyiborm.train(algo, tmp_path / "run", agents=4, **settings, **SMALL)
    assert verdict(run, tmp_path, lambda given: port.answer(port.Port(given), given))[0] == 0


def test_the_port_agrees_on_the_shipped_model_and_uses_none_of_our_code(port, tmp_path):
    assert (
        verdict("pretrained:iborm", tmp_path, lambda given: port.answer(port.Port(given), given))[0]
        == 0
    )
    assert "import tinyiborm" not in (
        source := (ROOT / "examples/pytorch_port.py").read_text("utf-8")
    )
    assert "from tinyiborm " not in source and "\nfrom tinyiborm" not in source


@pytest.mark.parametrize(
    "right, wrong, first",
    [
        ('"decision", batch["own"]', '"decision", batch["next_own"]', "value/prediction"),
        ('"target", batch["next_own"]', '"target", batch["own"]', "value/td_target"),
        (' * batch["continues"]', "", "value/td_target"),
        ('loss - setting["lambda3"]', 'loss + setting["lambda3"]', "grad/encoder/w1"),
        ('slow.lerp_(fast, setting["target_rate"])', "pass", "after/target/w1"),
    ],
)
def test_a_planted_bug_is_located(port, small_run, tmp_path, right, wrong, first):
    source, buggy = (ROOT / "examples/pytorch_port.py").read_text("utf-8"), {"__name__": "buggy"}
    assert source.count(right) == 1
    exec(source.replace(right, wrong), buggy)
    code, message = verdict(
        small_run, tmp_path, lambda given: buggy["answer"](buggy["Port"](given), given)
    )
    assert code == 1 and message.startswith(f"{first} differs")


@pytest.mark.parametrize(
    "change, report",
    [
        (lambda v: v, "agrees"),
        (
            lambda v: v | {"grad/encoder/w1": v["grad/encoder/w1"].T},
            "grad/encoder/w1 is float32 (32, 10)",
        ),
        (lambda v: v | {"value/loss": np.nan, "value/z": 1.001 * v["value/z"]}, "value/z differs"),
        (lambda v: v | {"value/loss": np.nan}, "value/loss differs"),
        (
            lambda v: {k: a for k, a in v.items() if k != "value/td_loss"},
            "value/td_loss is missing",
        ),
    ],
)
def test_check_port_names_the_first_difference(small_run, tmp_path, change, report):
    code, message = verdict(small_run, tmp_path, change)
    assert report in message and code == (report != "agrees")
