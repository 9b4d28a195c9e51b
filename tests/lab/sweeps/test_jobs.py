import csv
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import (
    SMALL,
    alive,
    assert_same_run,
    children,
    cli,
    flags,
    needs_extras,
    refused,
    rows_logged,
    spawn,
    wait_until,
)

import tinyiborm
from tests.shared.sweeps import report
from tinyiborm.lab import logbook
from tinyiborm.lab.sweeps import executors, jobs
from tinyiborm.lab.sweeps.grid import grid
from tinyiborm.lab.sweeps.jobs import run_jobs, train_and_score
from tinyiborm.methods import METHODS
from tinyiborm.methods.smadqn import Dqn

GRID = ["--algo", "iborm, smadqn", "--seed", "0-1", *flags(SMALL)]
SLOW = SMALL | {"algo": "smadqn", "episodes": 1000, "update_every": 50}


@needs_extras
def test_iborm_set_is_scored_on_the_team_that_was_asked_for(sweep, tmp_path):
    results = sweep(algo=["dqn", "iborm-set"], agents=4, episodes=2)
    scores = tinyiborm.evaluate(tmp_path / results[1]["run"], agents=4)
    assert results[1]["mean_return"] == scores["mean_return"]
    assert "| dqn − iborm-set |" in report(tmp_path)


@needs_extras
def test_a_diverged_run_scores_the_same_on_a_slow_and_a_fast_machine(sweep, tmp_path, monkeypatch):
    class Doomed(Dqn):
        def update(self, batch, learning_rate):
            if self.done >= 30:
                self.params["decision"] += np.nan
            return super().update(batch, learning_rate)

    monkeypatch.setitem(METHODS, "doomed", Doomed)
    results = []
    for seconds in (0, 1000):
        monkeypatch.setattr(logbook, "CHECKPOINT_SECONDS", seconds)
        results += sweep(tmp_path / str(seconds), algo="doomed", **SMALL)
    assert results[0] == results[1]
    assert [results[0][k] for k in ("status", "finished", "diverged")] == ["diverged", False, True]
    scores = tinyiborm.evaluate(tmp_path / "1000" / results[0]["run"])
    assert (scores["trained"]["done"], scores["diverged"], scores["finished"]) == (30, True, False)
    assert "| diverged |" in report(tmp_path / "0")


@needs_extras
def test_when_every_run_fails_the_error_is_their_cause(tmp_path, monkeypatch):
    here = ThreadPoolExecutor(1)
    monkeypatch.setattr(executors, "open_pool", lambda *_: executors.given_executor(here, "s"))
    monkeypatch.setattr(jobs, "carry_out", lambda *_, **__: 1 / 0)
    for _ in range(2):
        result = cli("sweep", "--out", tmp_path)
        assert result.exit_code == 1 and "ZeroDivisionError" in result.stderr.splitlines()[-1]


@needs_extras
def test_windows_gets_no_more_processes_than_it_allows(monkeypatch):
    asked = []
    monkeypatch.setattr(executors, "sys", type("sys", (), {"platform": "win32"}))
    monkeypatch.setattr(
        executors, "ProcessPoolExecutor", lambda n, *_: asked.append(n) or ThreadPoolExecutor(1)
    )
    with executors.local_processes(128, "sweep"):
        assert asked == [61]


def test_a_sweep_is_the_same_on_any_workers_skips_finished_runs_and_guards_its_folder(tmp_path):
    for count in "12":
        assert (
            "iborm − smadqn"
            in cli("sweep", "--out", tmp_path / count, "--jobs", count, *GRID).stdout
        )
    assert (tmp_path / "1/results.csv").read_text() == (tmp_path / "2/results.csv").read_text()
    rows = list(csv.DictReader((tmp_path / "1/results.csv").read_text().splitlines()))
    assert len(rows) == 4 and (tmp_path / "1/results.png").exists()
    assert_same_run(tmp_path / "1" / rows[0]["run"], tmp_path / "2" / rows[0]["run"])

    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "1").glob("*/*")}
    assert cli("sweep", "--out", tmp_path / "1", *GRID).exit_code == 0
    assert "another task" in refused("sweep", "--out", tmp_path / "1", *GRID, "--agents", 4)
    assert written == {path: path.stat().st_mtime_ns for path in (tmp_path / "1").glob("*/*")}


def flaky(job, folder):
    return 1 / 0 if job.config.seed else train_and_score(job, folder)


def test_a_failed_run_is_reported_and_tried_again_next_time(tmp_path):
    jobs = grid("smadqn", seed=[0, 1], **SMALL)
    with ThreadPoolExecutor(2) as pool:
        first = run_jobs(jobs, tmp_path, executor=pool, work=flaky)
        assert [result["status"][:6] for result in first] == ["ok", "failed"]
        assert first[1]["status"].startswith("failed: ZeroDivisionError: division by zero (test_")
        assert [result["status"] for result in run_jobs(jobs, tmp_path, executor=pool)] == [
            "ok",
            "ok",
        ]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    out = tmp_path_factory.mktemp("expected")
    tinyiborm.sweep(out, seed=range(3), **SLOW)
    return (out / "results.csv").read_text()


def same_results(out, expected):
    def parsed(text):
        return list(csv.DictReader(text.splitlines()))

    return parsed((out / "results.csv").read_text()) == parsed(expected)


def test_a_sweep_survives_sigterm_and_a_killed_worker(tmp_path, expected):
    def started():
        process = spawn("sweep", "--out", tmp_path, "--jobs", 2, "--seed", "0-2", *flags(SLOW))
        before = sum(map(rows_logged, tmp_path.glob("smadqn*")))
        wait_until(lambda: sum(map(rows_logged, tmp_path.glob("smadqn*"))) > before + 5)
        return process, children(process.pid)

    process, workers = started()
    process.terminate()
    assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    assert workers and not any(map(alive, workers))
    runs = [path.parent for path in tmp_path.glob("*/checkpoint.npz")]
    assert 0 < sum(map(rows_logged, runs)) < 200  # each has saved every round that it played
    assert all(tinyiborm.load(run).done == 10 * rows_logged(run) for run in runs)
    process, workers = started()
    os.kill(workers[0], signal.SIGKILL)
    process.communicate()
    assert process.returncode == 0 and same_results(tmp_path, expected)
