import contextlib
import shutil
import signal
import sys

import numpy as np
import pytest
from conftest import (
    ROOT,
    SMALL,
    assert_same_run,
    cli,
    flags,
    needs_extras,
    refused,
    rows_logged,
    spawn,
    wait_until,
)

import tinyiborm
from tinyiborm.lab import logbook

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


def test_another_seed_gives_another_run(small_run, tmp_path):
    other = tinyiborm.load(tinyiborm.train(out=tmp_path, seed=1, **SMALL))
    assert not np.array_equal(
        other.params["decision"], tinyiborm.load(small_run).params["decision"]
    )


@needs_extras
@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_ctrl_c_interrupts_a_rollout_and_the_run_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "tests")
    process = spawn("train", "--env", "toys:Endless", "--env-arg", "pause=600", "--out", tmp_path)
    assert process.stdout.readline() == "asleep\n"
    process.send_signal(signal.SIGINT)
    message = process.communicate(timeout=100)[1]
    assert process.returncode == 130 and "--resume" in message and "Traceback" not in message
    assert tinyiborm.load(tmp_path).done == 0
