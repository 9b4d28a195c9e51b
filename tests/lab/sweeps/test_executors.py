"""Sweeps on Dask. Each scheduler and worker is a process with a folder of its own."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from conftest import ROOT, assert_same_run, flags, refused, rows_logged, wait_until

import tinyiborm
from tinyiborm.lab.sweeps import executors

pytest.importorskip("distributed")
pytest.importorskip("pettingzoo")

SMALL = {"warmup": 10, "hidden1": 4, "hidden2": 4, "update_every": 100}


@contextmanager
def dask(role, folder, *words, package=ROOT):
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *words, "--host=127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    env = os.environ | {"TMPDIR": str(folder), "PYTHONPATH": str(package)}
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(command, cwd=folder, env=env, stderr=log)
    try:
        ready = "Registered to" if role == "worker" else "Scheduler at"
        wait_until(lambda: ready in (folder / "log").read_text())
        yield process
    finally:
        process.kill()
        process.wait()


def worker(address, folder, **options):
    return dask("worker", folder, address, "--no-nanny", "--nthreads=1", **options)


@contextmanager
def scheduler(folder, **options):
    with dask("scheduler", folder, "--port=0", "--scheduler-file=at", **options) as process:
        wait_until(lambda: (folder / "at").exists() and (folder / "at").read_text().endswith("}"))
        yield json.loads((folder / "at").read_text())["address"], process


def sweeping(folder, address, *words):
    command = [sys.executable, ROOT / "cli.py", "sweep", "--out", "out", "--scheduler", address]
    command += [*map(str, words), *flags(SMALL)]
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def training(folder):
    return any(rows_logged(run) > 2 for run in folder.glob("tmp*"))


def test_a_cluster_that_cannot_do_the_work_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "JOINING_SECONDS", 0)
    for role in "ab":  # the package of each is whatever `install` writes
        (tmp_path / role).mkdir()

    def install(role, code):
        (tmp_path / role / "tinyiborm.py").write_text(code)

    install("a", "raise ImportError('not here')")
    install("b", "__version__ = '0.1.0'")
    with scheduler(tmp_path / "a", package=tmp_path / "a") as (address, _):
        line = "sweep", "--out", tmp_path / "out", "--scheduler", address
        monkeypatch.setattr("tinyiborm.lab.progress.Progress.show", lambda *_: None)
        assert "has no workers" in refused(*line)
        with worker(address, tmp_path / "b", package=tmp_path / "b"):
            assert "the Dask scheduler can't import tinyiborm (not here)" in refused(*line)
            install("a", f"__version__ = {tinyiborm.__version__!r}")
            assert "Dask worker" in (said := refused(*line)) and "has tinyiborm 0.1.0" in said


def test_a_users_partner_travels_to_a_cluster(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "hers.py").write_text("def first(seen): return 0 * seen.own[..., 0]")
    with scheduler(tmp_path / "head") as (address, _), worker(address, tmp_path / "worker"):
        process = sweeping(home, address, "--algo", "dqn", "--partners", "hers:first")
        said = process.communicate()[1]
    assert not process.returncode, said
    assert "training partners: hers:first" in (home / "out/results.md").read_text("utf-8")


def test_a_cluster_runs_a_users_code_through_a_lost_worker_a_stop_and_its_own_end(
    tmp_path, monkeypatch
):
    home, first, second = tmp_path / "home", tmp_path / "first", tmp_path / "second"
    home.mkdir()
    shutil.copy(ROOT / "tests" / "toys.py", home / "helpers.py")
    (home / "mine.py").write_text(
        "import gymnasium\nfrom helpers import Cautious\n"
        "gymnasium.register('Mine-v0', 'helpers:Echo')"
    )
    mine = "--algo", "mine:Cautious", "--caution", 0.2, "--env", "mine:Mine-v0"
    with ExitStack() as stack:
        address, head = stack.enter_context(scheduler(tmp_path / "head"))
        doomed = stack.enter_context(worker(address, first))
        process = sweeping(home, address, *mine, "--steps", 3000)
        wait_until(lambda: training(first))
        doomed.kill()
        stack.enter_context(worker(address, second))
        assert "Traceback" not in (said := process.communicate()[1]) and not process.returncode, (
            said
        )
        (run,) = (home / "out").glob("mine*")
        here = {"algo": "toys:Cautious", "caution": 0.2, "env": "toys:Echo", "steps": 3000}
        assert_same_run(run, tinyiborm.train(out=tmp_path / "here", **here, **SMALL))

        monkeypatch.chdir(home)  # The workers can't find the partner by this relative name.
        partner = tinyiborm.train("dqn", "partner", episodes=2, **SMALL)
        options = {"algo": "dqn", "episodes": 20, "partners": [partner, "rank"]} | SMALL
        (row,) = tinyiborm.sweep("guests", scheduler=address, **options)
        assert_same_run(home / "guests" / row["run"], tinyiborm.train(out=home / "own", **options))

        endless = "--algo", "dqn", "--episodes", 10**7, "--seed", "0-3"
        process = sweeping(tmp_path, address, *endless)
        wait_until(lambda: training(second))
        process.terminate()  # which is taken as Ctrl-C
        assert process.communicate()[1].endswith("Stopped.\n") and process.returncode == 130
        wait_until(lambda: not training(second))

        process = sweeping(tmp_path, address, *endless)
        wait_until(lambda: training(second))
        head.kill()
        _, message = process.communicate()[1].splitlines()  # after one line of progress
        assert "lost the Dask scheduler" in message and process.returncode == 1
