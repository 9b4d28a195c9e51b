import csv
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest
from conftest import (
    SMALL,
    alive,
    assert_same_run,
    children,
    cli,
    flags,
    refused,
    rows_logged,
    spawn,
    wait_until,
)

import tinyiborm
from tinyiborm.common.files import locked, write_csv
from tinyiborm.common.intervals import mean_interval, t_quantile, wilson_interval
from tinyiborm.lab.sweeps.grid import grid
from tinyiborm.lab.sweeps.jobs import run_jobs, train_and_score
from tinyiborm.lab.sweeps.summaries import Record, Summary
from tinyiborm.lab.sweeps.tables import table

GRID = ["--algo", "iborm, smadqn", "--seed", "0-1", *flags(SMALL)]
SLOW = SMALL | {"algo": "smadqn", "episodes": 1000, "update_every": 50}


def test_intervals_match_printed_tables():
    assert [t_quantile(n) for n in (1, 2, 4, 30)] == pytest.approx(
        [12.706, 4.303, 2.776, 2.042], abs=2e-3
    )
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2.484), abs=1e-3)
    assert wilson_interval(81, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)


def test_a_method_skips_the_axes_that_it_lacks():
    names = [job.name for job in grid(["iborm", "smadqn"], lambda2=[0, 1])]
    assert names == ["iborm_lambda2=0.0_seed=0", "iborm_lambda2=1.0_seed=0", "smadqn_seed=0"]


def test_an_axis_that_has_no_effect_on_an_arm_is_skipped_there():
    jobs = grid("ppo", env="levers", reads=["raw", "code"], lambda2=[0, 1])
    assert [job.settings.get("lambda2") for job in jobs] == [None, 0, 1]


def test_a_long_name_keeps_what_varies():
    (first, *_) = jobs = grid(**SMALL, side_by_side=3, gamma=[0.1, 0.2], seed=[0, 1])
    assert first.name.startswith("iborm_gamma=0.1_") and first.name.endswith("_seed=0")
    assert len({job.name for job in jobs}) == 4 and len(first.name) < 40


def test_a_sweep_that_starts_from_a_run_takes_its_method(tmp_path):
    run = tinyiborm.train("smadqn", tmp_path, episodes=1)
    assert [job.algo for job in grid(start_from=run, seed=[1, 2])] == ["smadqn"] * 2


def test_summary_pairs_by_seed_and_keeps_failed_seeds():
    rates = {"iborm": [0.9, 0.5, 0.1], "dqn": [0.8, 0.4, 0.0]}
    results = [
        {"success_rate": rate, "status": "ok" if rate else "diverged"}
        for algo in rates
        for rate in rates[algo]
    ]
    summary = Summary(list(map(Record.of_job, grid([*rates], seed=range(3)), results)))
    text = summary.markdown()
    assert "| dqn | 3 | 40.0 (0.0 to 80.0) |" in text and "| dqn_seed=2 | diverged |" in text
    assert "| iborm − dqn |  | +10.0 ± 0.0 |" in text
    half = 4.303 * 0.4 / 3**0.5
    expected = {"arm": "dqn", "score": "success_rate", "seeds": 3, "mean": 0.4, "deviation": 0.4}
    expected |= {"low": 0.4 - half, "high": 0.4 + half}
    assert summary.statistics()[1] == pytest.approx(expected, abs=1e-3)


def test_methods_are_paired_where_task_and_shared_settings_agree():
    jobs = grid(["iborm", "smadqn"], agents=[3, 4], gamma=[0.1, 0.2], lambda2=[0, 1])
    pairs = Summary([Record.of_job(job, {}) for job in jobs]).pairs
    across = [(ours, theirs) for ours, theirs in pairs if ours.split()[0] != theirs.split()[0]]
    assert len(across) == 8 and all(a.split()[1:3] == b.split()[1:] for a, b in across)
    within = [set(a.split()) - set(b.split()) for a, b in pairs if (a, b) not in across]
    assert sorted(map(tuple, within)) == [("gamma=0.1",)] * 6 + [("lambda2=0.0",)] * 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_worker_that_was_forked_under_the_lock_does_not_keep_it(tmp_path):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        for _ in range(2):
            with locked(tmp_path):
                assert pool.submit(abs, -1).result() == 1


def test_users_text_stays_text(tmp_path):
    assert table(["h"], [["a|<b>\n*c*"]]).splitlines()[2] == r"| a\|\<b\> \*c\* |"
    write_csv(tmp_path / "t.csv", [{"env": "=1+1", "=2+2": -2.5}])
    assert (tmp_path / "t.csv").read_text() == "env,'=2+2\n'=1+1,-2.5\n"


def test_a_sweep_is_the_same_on_any_workers_skips_what_is_done_and_guards_its_folder(tmp_path):
    for jobs in "12":
        assert (
            "iborm − smadqn" in cli("sweep", "--out", tmp_path / jobs, "--jobs", jobs, *GRID).stdout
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
