"""A user's method from the command line, and what a shared run folder can't make us run."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, build, refused

import tinyiborm
from tests.shared.own_code import command, edited

pytest.importorskip("pettingzoo")


@pytest.mark.parametrize(
    "name, inside", [("planted:Thing", True), ("run.planted:Thing", False), ("run.planted", False)]
)
@pytest.mark.parametrize("key", ["algo", "env"])
def test_no_file_inside_a_run_folder_is_loaded(key, name, inside, small_run, tmp_path, monkeypatch):
    run = edited(small_run, tmp_path / "run", **{key: name})
    (run / "planted.py").write_text("raise SystemExit('it ran')")
    monkeypatch.chdir(run if inside else tmp_path)
    assert "inside the run folder" in refused("eval", run)


def test_a_run_folder_calls_nothing_but_a_tasks_constructor(small_run, tmp_path):
    arguments = repr({"name": str(tmp_path / "made")})
    for number, env in enumerate(["os:makedirs", "pathlib:Path", "os", "venv.__main__"]):
        refused("eval", edited(small_run, tmp_path / str(number), env=env, env_arg=arguments))
    assert not (tmp_path / "made").exists() and "venv.__main__" not in sys.modules


def test_a_task_cannot_be_recorded_with_an_argument_that_is_code():
    with pytest.raises(tinyiborm.UserError, match="plain value"):
        build("dqn", env="toys:Cue", env_arg={"height": len})


PLANTED = "raise SystemExit('it ran')\n"


def test_a_received_folder_cannot_stand_in_for_an_installed_package(tmp_path):
    tinyiborm.train("dqn", tmp_path, env="CartPole-v1", steps=20)
    for name in ("gymnasium", "cloudpickle", "numpy"):
        (tmp_path / f"{name}.py").write_text(PLANTED)
    as_module = [sys.executable, "-m", "tinyiborm", "eval", ".", "--episodes", "1"]
    for result in (
        command("eval", ".", "--episodes", 1, cwd=tmp_path),
        subprocess.run(as_module, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}),
    ):
        assert result.returncode == 0


@pytest.mark.parametrize("name", ["bundle.marker", "bundle.marker:Task", "bundle.code.deep:Task"])
def test_code_that_came_with_a_run_is_not_loaded(name, small_run, tmp_path, monkeypatch):
    run = edited(small_run, tmp_path / "bundle" / "run", env=name)
    (run.parent / "code").mkdir()
    for file in ("__init__.py", "marker.py", "code/deep.py"):
        (run.parent / file).write_text(PLANTED + "class Task(dict): pass\ndef parallel_env(): pass")
    monkeypatch.chdir(tmp_path)
    assert "came with it" in refused("eval", "bundle/run")


@pytest.mark.parametrize("name", ["tidy", "tidy:Thing", "tidy:Plain", "tidy:Path", "tidy:Id-v0"])
@pytest.mark.parametrize("key", ["algo", "env"])
def test_a_users_script_that_defines_no_task_is_not_run(
    key, name, small_run, tmp_path, monkeypatch
):
    (tmp_path / "tidy.py").write_text(PLANTED + "from pathlib import Path\nclass Plain: pass")
    monkeypatch.chdir(tmp_path)
    assert "is not run" in refused("eval", edited(small_run, tmp_path / "run", **{key: name}))


@pytest.mark.parametrize(
    "name", ["pkg:Nothing", "pkg:Far", "pkg.missing:Task", "pkg.other:Far", "pkg"]
)
def test_a_package_of_the_users_is_not_imported_before_the_check_has_passed(
    name, small_run, tmp_path, monkeypatch
):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/__init__.py").write_text(PLANTED + "from .other import Far")
    (tmp_path / "pkg/other.py").write_text(PLANTED + "from pkg import Far")
    monkeypatch.chdir(tmp_path)
    assert "is not run" in refused("eval", edited(small_run, tmp_path / "run", env=name))


def test_train_makes_no_run_that_eval_would_refuse(tmp_path):
    (tmp_path / "proj").mkdir()
    shutil.copy(ROOT / "tests" / "toys.py", tmp_path / "proj/tasks.py")
    (tmp_path / "proj/__init__.py").write_text("from .tasks import Cue as Renamed")
    words = ["train", "--algo", "dqn", "--steps", 20, "--env"]
    inside = command(*words, "proj.tasks:Cue", "--out", "proj/runs/a", cwd=tmp_path)
    assert "could not be opened again" in inside.stderr and not (tmp_path / "proj/runs").exists()
    assert command(*words, "proj:Renamed", "--out", "runs/a", cwd=tmp_path).returncode == 0
    assert command("eval", "runs/a", cwd=tmp_path).returncode == 0
