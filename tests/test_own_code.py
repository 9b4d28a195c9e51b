"""A user's method from the command line, and what a shared run folder can't make us run."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
from conftest import ROOT, SMALL, build, cli, flags, refused, trained

import tinyiborm
from tinyiborm.methods import METHODS
from tinyiborm.methods.base import setting
from tinyiborm.methods.smadqn import Dqn, SmadqnConfig

pytest.importorskip("pettingzoo")
from toys import Cue  # noqa: E402


def command(*args, cwd):
    """As the installed command runs: without the current folder on the path."""
    words = [sys.executable, ROOT / "cli.py", *map(str, args)]
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True)


def test_a_method_in_the_current_folder_has_flags_and_every_command(tmp_path):
    shutil.copy(ROOT / "tests" / "toys.py", tmp_path / "mine.py")
    for words in (
        ["train", "--algo", "mine:Cautious", "--caution", 0.3, *flags(SMALL)],
        ["train", "--resume", "--out", "runs/Cautious-1", "--caution", 0.3],
        ["export", "runs/Cautious-1", "--out", "a.npz"],
    ):
        assert (result := command(*words, cwd=tmp_path)).returncode == 0, result.stderr
    run = tmp_path / "runs/Cautious-1"
    assert json.loads((run / "config.json").read_text())["settings"]["caution"] == 0.3
    assert "no module mine" in (message := refused("eval", run)) and "damaged" not in message
    assert cli("plot", run, "--out", tmp_path / "a.png").exit_code == 0  # which needs no code


def test_help_shows_a_methods_own_flags_only_when_it_is_named():
    common, own = (
        cli("train", "--help").stdout,
        cli("train", "--algo", "toys:Cautious", "-h").stdout,
    )
    assert all(algo in common for algo in METHODS) and len(common.splitlines()) < 75
    assert "--lambda2" not in common and "--lambda2" in own and "Taken off every target" in own


def test_a_default_in_ones_own_config_outranks_the_tasks(monkeypatch):
    @dataclass
    class Config(SmadqnConfig):
        gamma: float = setting(0.5, "Mine.", 0, 1)
        plain: int = 4

    monkeypatch.setitem(METHODS, "mine", type("Mine", (Dqn,), {"config_type": Config}))
    config = build("mine", Cue(), plain=7).config
    assert (config.gamma, config.plain, config.hindsight) == (0.5, 7, False)


def edited(run, folder, algo="iborm", **settings):
    config = json.loads((shutil.copytree(run, folder) / "config.json").read_text())
    config |= {"algo": algo, "settings": settings}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def test_an_intact_run_of_an_unknown_method_is_called_that(small_run, tmp_path):
    assert "unknown method 'newer'" in refused("eval", edited(small_run, tmp_path / "run", "newer"))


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


def test_the_manuals_variant_is_iborm_when_it_forgives_nothing(monkeypatch):
    page = (ROOT / "docs" / "own-method.md").read_text("utf-8")
    exec(page.split("```python")[1].split("```")[0], scope := {"__name__": __name__})
    monkeypatch.setitem(METHODS, "mine", scope["Forgiving"])
    iborm, same, other = (
        trained(algo, **SMALL | {"episodes": 10}, **settings).params["decision"]
        for algo, settings in [("iborm", {}), ("mine", {"blame": 1}), ("mine", {})]
    )
    assert abs(same - iborm).max() < 1e-4 < abs(other - iborm).max()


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


def test_tests_during_training_leave_a_handed_task_alone(tmp_path):
    class Counting(Cue):
        resets = 0

        def reset(self, rng, episodes):
            self.resets += 1
            super().reset(rng, episodes)

    tinyiborm.train("dqn", tmp_path, task=(tested := Counting()), steps=320)
    trained("dqn", task=(untested := Counting()), steps=320)
    assert tested.resets == untested.resets


def test_an_error_in_python_names_a_keyword():
    with pytest.raises(tinyiborm.UserError, match="^`learning_rate` must be"):
        tinyiborm.train(learning_rate=-1)
