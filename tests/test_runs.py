import contextlib
import json
import os
import shutil
import signal
import sys
import time
import warnings

import numpy as np
import pytest
from conftest import (
    SMALL,
    assert_same_run,
    cli,
    flags,
    refused,
    rows_logged,
    spawn,
    wait_until,
)

import tinyiborm
from tinyiborm.lab import logbook
from tinyiborm.methods.dqn import Dqn

LONG = SMALL | {"episodes": 600, "update_every": 20}
TINY_GAME = {"hidden1": 8, "hidden2": 8, "train_simulations": 3}
RESUMABLE = {
    "iborm": SMALL | {"strangers": True, "distractors": 2},
    "smadqn": SMALL | {"optimizer": "rmsprop"},
    "iborm-set": {"episodes": 16, "side_by_side": 4, "agents": 4},
    "a2c": {"env": "CartPole-v1", "steps": 800},
    "ddpg": {"steps": 800, "warmup": 250, "update_every": 10, "side_by_side": 1},
    "alphazero": TINY_GAME | {"games": 16, "side_by_side": 4, "gate_every": 2},
    "alphago": TINY_GAME | {"expert_games": 4, "games": 70, "value_games": 70},
}


class Crash(Exception):
    pass


@pytest.mark.parametrize("algo", RESUMABLE)
def test_a_run_that_crashes_at_every_other_row_ends_the_same(algo, tmp_path, monkeypatch):
    if algo in ("a2c", "ddpg"):
        pytest.importorskip("gymnasium")
    whole = tinyiborm.train(algo, tmp_path / "whole", **RESUMABLE[algo])
    monkeypatch.setattr(logbook, "CHECKPOINT_SECONDS", -1)
    rows = []

    def crash(_, row):  # the row is logged, and not yet in a checkpoint
        rows.append(row)
        if len(rows) % 2 == 0:
            raise Crash

    with pytest.raises(Crash):
        tinyiborm.train(algo, tmp_path / "broken", watch=crash, **RESUMABLE[algo])
    while rows:
        rows.clear()
        with contextlib.suppress(Crash):
            tinyiborm.train(out=tmp_path / "broken", resume=True, watch=crash)
    assert_same_run(whole, tmp_path / "broken")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return tinyiborm.train(out=tmp_path_factory.mktemp("unbroken"), **LONG)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_resume_after_a_signal_is_exact_and_the_folder_has_one_writer(name, tmp_path, unbroken):
    process = spawn("train", "--out", tmp_path, *flags(LONG))
    wait_until(lambda: rows_logged(tmp_path) >= 3)
    process.send_signal(signal.SIGSTOP)
    assert "another process" in refused("train", "--resume", "--out", tmp_path)
    process.send_signal(getattr(signal, name))
    process.send_signal(signal.SIGCONT)
    _, message = process.communicate()
    assert process.returncode != 0 and "Traceback" not in message
    if name != "SIGKILL":
        assert "--resume" in message and tinyiborm.load(tmp_path).done == 10 * rows_logged(tmp_path)
    assert cli("train", "--resume", "--out", tmp_path).exit_code == 0
    assert_same_run(unbroken, tmp_path)


def test_a_run_killed_before_its_first_checkpoint_resumes(small_run, tmp_path):
    shutil.copy(small_run / "config.json", tmp_path)
    assert_same_run(small_run, tinyiborm.train(out=tmp_path, resume=True))


def test_another_seed_is_another_run(small_run, tmp_path):
    other = tinyiborm.load(tinyiborm.train(out=tmp_path, seed=1, **SMALL))
    assert not np.array_equal(
        other.params["decision"], tinyiborm.load(small_run).params["decision"]
    )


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


def test_a_diverged_run_keeps_the_same_round_on_a_fast_and_a_slow_machine(tmp_path, monkeypatch):
    update = Dqn.update

    def fragile(self, batch, rate):
        return update(self, batch | ({"reward": np.nan} if self.done == 30 else {}), rate)

    monkeypatch.setattr(Dqn, "update", fragile)
    for seconds in (-1, 1000):
        monkeypatch.setattr(logbook, "CHECKPOINT_SECONDS", seconds)
        with pytest.raises(tinyiborm.UserError, match="loss became nan after 30"):
            tinyiborm.train("dqn", tmp_path / str(seconds), **SMALL)
    assert_same_run(tmp_path / "-1", tmp_path / "1000")
    assert "diverged after 30 of 40 episodes" in cli("eval", tmp_path / "1000").stdout


@pytest.mark.parametrize("held", [range(2, 4), range(99)], ids=["for a while", "to the end"])
def test_a_run_goes_on_while_excel_holds_its_metrics(held, small_run, tmp_path, monkeypatch):
    rows = []

    def opening(path, mode):
        if len(rows) in held:
            raise PermissionError(13, "Permission denied")
        return open(path, mode)

    with monkeypatch.context() as patch, warnings.catch_warnings(record=True) as said:
        patch.setattr(logbook, "open", opening, raising=False)
        tinyiborm.train(out=tmp_path, watch=lambda _, row: rows.append(row), **SMALL)
    assert any("resume the run" in str(each.message) for each in said) == (4 in held)
    assert_same_run(small_run, tinyiborm.train(out=tmp_path, resume=True))


def test_a_checkpoint_waits_for_a_reader_that_holds_it_open(small_run, tmp_path, monkeypatch):
    """Windows refuses to replace such a file. Here it does so for longer than one write waits."""
    replace, refusals = os.replace, iter([False] * 2 + [True] * 8)

    def grudging(draft, path):
        if next(refusals, False):
            raise PermissionError(13, "Access is denied")
        replace(draft, path)

    monkeypatch.setattr(os, "replace", grudging)
    monkeypatch.setattr(logbook, "IS_WINDOWS", True)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr(logbook, "CHECKPOINT_SECONDS", -1)
    assert_same_run(small_run, tinyiborm.train(out=tmp_path, **SMALL))
    assert next(refusals, None) is None


def test_training_stops_at_the_first_checkpoint_that_cannot_be_written(
    small_run, tmp_path, monkeypatch
):
    rows = []

    def opening(path, mode):
        if len(rows) >= 2:
            raise PermissionError(13, "Permission denied")
        return open(path, mode)

    with monkeypatch.context() as patch, pytest.raises(PermissionError, match="checkpoint.npz"):
        for module in ("lab.logbook", "common.files"):
            patch.setattr(f"tinyiborm.{module}.open", opening, raising=False)
        patch.setattr(logbook, "IS_WINDOWS", False)
        patch.setattr(logbook, "CHECKPOINT_SECONDS", -1)
        tinyiborm.train(out=tmp_path, watch=lambda _, row: rows.append(row), **SMALL)
    assert len(rows) == 2
    assert_same_run(small_run, tinyiborm.train(out=tmp_path, resume=True))
