import json
import shutil
import signal

import pytest
from conftest import SMALL, cli, needs_extras, refused

import tinyiborm
from tests.shared.own_code import edited


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_no_command_overwrites_a_run(small_run):
    before = contents(small_run)
    assert "--resume" in refused("train", "--out", small_run)
    assert "--episodes 40" in refused("train", "--out", small_run, "--resume", "--episodes", 80)
    assert "--algo iborm" in refused("train", "--out", small_run, "--resume", "--algo", "dqn")
    assert "part of a run" in refused("eval", "rank", "--trace", small_run / "metrics.csv")
    assert "part of a run" in refused("export", small_run, "--out", small_run / "checkpoint.npz")
    assert "not a sweep" in refused("sweep", "--out", small_run)
    assert cli("train", "--out", small_run, "--resume").exit_code == 0
    assert contents(small_run) == before


def test_the_default_folder_is_always_a_new_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [tinyiborm.train(episodes=1).as_posix() for _ in range(2)] == [
        "runs/iborm-1",
        "runs/iborm-2",
    ]


@pytest.mark.parametrize("name", ["config.json", "checkpoint.npz", "metrics.csv"])
@pytest.mark.parametrize("damage", ["half", "empty", "missing"])
def test_a_damaged_run_is_named_and_left_alone(small_run, tmp_path, name, damage):
    path = shutil.copytree(small_run, tmp_path / "run") / name
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2 if damage == "half" else 0])
    if damage == "missing":
        path.unlink()
    before = contents(path.parent)
    assert name in refused("train", "--resume", "--out", path.parent)
    if name != "metrics.csv":
        assert name in refused("eval", path.parent)
    assert contents(path.parent) == before


def test_a_newer_format_asks_for_an_upgrade(small_run, tmp_path):
    config = json.loads((small_run / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"format": 99}))
    assert "upgrade" in refused("eval", tmp_path)


def test_eval_says_how_far_an_unfinished_run_got(small_run, tmp_path):
    def stop(method, _):
        if method.done == 20:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tinyiborm.train(out=tmp_path, watch=stop, **SMALL)
    scores = tinyiborm.evaluate(tmp_path, episodes=1)
    assert (scores["finished"], scores["diverged"]) == (False, False)
    assert scores["trained"] == {"done": 20, "total": 40, "unit": "episodes"}
    assert "unfinished: it has done 20 of 40" in cli("eval", tmp_path).stdout
    assert tinyiborm.evaluate(small_run, episodes=1)["finished"] is True


@needs_extras
def test_an_intact_run_of_an_unknown_method_is_reported_as_unknown(small_run, tmp_path):
    assert "unknown method 'newer'" in refused("eval", edited(small_run, tmp_path / "run", "newer"))
