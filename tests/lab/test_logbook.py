import os
import time
import warnings

import numpy as np
import pytest
from conftest import SMALL, assert_same_run, cli, needs_extras

import tinyiborm
from tinyiborm.lab import logbook
from tinyiborm.methods.dqn import Dqn


def test_a_diverged_run_keeps_the_same_checkpoint_on_a_fast_and_a_slow_machine(
    tmp_path, monkeypatch
):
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


@needs_extras
@pytest.mark.parametrize("algo", ["dqn", "a2c", "ppo", "ddpg"])
def test_a_checkpoint_is_written_during_a_long_episode(algo, tmp_path, monkeypatch):
    from tests.shared.restarts import Plant

    monkeypatch.setattr(logbook, "LONG_ROLLOUT_SECONDS", -1)
    monkeypatch.setattr("os.fsync", lambda _: None)
    settings = {"steps": 1000, "time_limit": 10**6, "side_by_side": 1, "hidden1": 4, "hidden2": 4}
    settings |= {"update_every": 40} if algo != "a2c" else {}
    task = Plant(continuous=algo == "ddpg")
    monkeypatch.setattr(Plant, "patience", None)

    def arm(_):
        Plant.patience = 300

    with pytest.raises(KeyboardInterrupt, match="starts new episodes"):
        tinyiborm.train(algo, tmp_path, task=task, tell=arm, **settings)
    assert 240 <= tinyiborm.load(tmp_path, task).done < 300
    Plant.patience, notes = None, []
    monkeypatch.setattr(logbook, "LONG_ROLLOUT_SECONDS", 5)
    monkeypatch.setattr(logbook.CurveTester, "play", lambda *_: None)
    tinyiborm.train(out=tmp_path, task=task, resume=True, tell=notes.append)
    assert tinyiborm.load(tmp_path, task).done == 1000 and "starts new episodes" in notes[-1]
