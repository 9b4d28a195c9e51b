import os
import signal

import pytest
from conftest import alive, children, cli, rows_logged, spawn, wait_until

import tinyiborm

pytest.importorskip("gymnasium")


@pytest.mark.parametrize("algo, env", [("a3c", "CartPole-v1"), ("d4pg", "Pendulum-v1")])
def test_a_dead_worker_leaves_a_run_that_resumes_and_no_process_outlives_it(algo, env, tmp_path):
    process = spawn("train", "--algo", algo, "--env", env, "--steps", 10**7, "--out", tmp_path)
    wait_until(lambda: rows_logged(tmp_path) >= 2)
    first, second = children(process.pid)
    os.kill(first, signal.SIGKILL)
    message = process.communicate()[1]
    assert process.returncode == 1 and "a worker died" in message and "Traceback" not in message
    assert not alive(second) and tinyiborm.load(tmp_path).done > 0

    logged, process = rows_logged(tmp_path), spawn("train", "--resume", "--out", tmp_path)
    wait_until(lambda: rows_logged(tmp_path) > logged)
    workers = children(process.pid)
    process.kill()
    process.communicate()
    wait_until(lambda: not any(map(alive, workers)), seconds=30)
    assert cli("plot", tmp_path, "--all", "--out", tmp_path / "curves.png").exit_code == 0
