"""A run records hashes of what it is made from, and a sweep asks before it mixes versions."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
from conftest import ROOT, cli, flags, refused

import tinyiborm
from tinyiborm import UserError
from tinyiborm.lab.runs import FORMAT, Run
from tinyiborm.lab.sources import hashes_of_modules
from tinyiborm.lab.sweeps import executors

pytest.importorskip("gymnasium")

import gymnasium as gym

BRIEF = {"steps": 20, "warmup": 10, "hidden1": 4, "hidden2": 4, "test_episodes": 2}
FILES = {
    "game/__init__.py": "LEVEL = 11",
    "game/task.py": '''
"""A task."""
import gymnasium as gym, numpy as np
from .prizes import PRIZE
MEMO = {}

class Walk(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        return np.zeros(1, "f"), {}
    def step(self, action):
        import late  # A comment.
        MEMO[len(MEMO)] = 12
        return np.zeros(1, "f"), PRIZE, True, False, {}

if __name__ == "__main__":
    seeds = 16
    def helper(): return 15
''',
    "game/prizes.py": "PRIZE = 13",
    "game/unused.py": "UNUSED = 17",
    "late.py": "LATE = 14",
}


def forget():
    for name in [name for name in sys.modules if name.partition(".")[0] in ("game", "late")]:
        del sys.modules[name]


def edit(folder, old="", new=""):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    forget()


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """In a thread, with no figures, and in a folder that holds the user's files."""
    edit(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(import_module("tinyiborm.lab.comparing.sweep"), "_draw", lambda *_: None)
    with ThreadPoolExecutor(1) as here:
        monkeypatch.setattr(executors, "open_pool", lambda *_: executors.given_executor(here, "s"))
        yield lambda **axes: tinyiborm.sweep("out", **{"algo": "dqn"} | BRIEF | axes)
    forget()


@pytest.mark.parametrize(
    "old, changed",
    [
        ("11", "game/__init__.py"),
        ("12", "game/task.py"),
        ("13", "game/prizes.py"),
        ("14", "late.py"),
        ("15", "game/task.py"),
        *((old, None) for old in ("16", "17", "A comment", "A task")),
    ],
)
def test_an_edit_changes_the_hash_of_its_own_file(old, changed, sweep, tmp_path):
    before = hashes_of_modules(["game.task"])
    edit(tmp_path, old, f"{old}0")
    after = hashes_of_modules(["game.task"])
    assert sorted(before) == ["game/__init__.py", "game/prizes.py", "game/task.py", "late.py"]
    assert [name for name in before if before[name] != after[name]] == [changed] * bool(changed)


def test_a_sweep_stops_at_an_edit_and_then_says_which_arms_mix_versions(sweep, tmp_path):
    line = ["sweep", "--out", "out", "--algo", "dqn", "--env", "game.task:Walk", *flags(BRIEF)]
    assert cli(*line, "--gamma", "0.1,0.2").exit_code == cli(*line, "--gamma", 0.1).exit_code == 0
    edit(tmp_path, "13", "100")
    for more in (["--gamma", 0.3], ["--gamma", 0.1]):  # A new arm would stand beside the old ones.
        said = refused(*line, *more)
        assert "game/prizes.py changed" in said and "--accept-changes" in said and "--out" in said
    line += ["--gamma", 0.1, "--seed", "0-1"]
    report = cli(*line, "--accept-changes").stdout
    assert "| dqn gamma=0.1 | game/prizes.py | mixes versions |" in report
    assert "| dqn gamma=0.2 | game/prizes.py | all from before the change |" in report
    assert cli(*line).stdout == report
    edit(tmp_path, "13", "200")
    assert "game/prizes.py" in refused(*line)


def test_a_moved_folder_is_no_change(sweep, tmp_path, monkeypatch):
    rows = sweep(env="game.task:Walk")
    moved = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved"))
    monkeypatch.chdir(moved)
    monkeypatch.syspath_prepend(moved)
    forget()
    assert sweep(env="game.task:Walk") == rows


def test_an_environment_object_is_known_by_its_state_and_its_files(sweep, tmp_path):
    def task(limit):
        return gym.wrappers.TimeLimit(import_module("game.task").Walk(), limit)

    assert sweep(task=task(5)) == sweep(task=task(5))
    with pytest.raises(UserError, match="the task object changed.*`accept_changes`"):
        sweep(task=task(6))
    edit(tmp_path, "13", "100")
    with pytest.raises(UserError, match="game/prizes.py changed"):
        sweep(task=task(5))


def test_an_edited_gymnasium_registration_is_noticed_in_any_file(sweep, monkeypatch):
    def register(limit):
        spec = gym.envs.registration.EnvSpec("Mine-v0", "game.task:Walk", max_episode_steps=limit)
        monkeypatch.setitem(gym.registry, "Mine-v0", spec)

    register(5)
    (row,) = sweep(env="Mine-v0")
    assert "game/task.py" in Run.open(f"out/{row['run']}").made_from
    register(6)
    with pytest.raises(UserError, match="the registration of Mine-v0 changed"):
        sweep(env="Mine-v0")


def test_a_sweep_notices_that_its_starting_run_was_retrained_or_deleted(sweep):
    tinyiborm.train("dqn", "base", env="levers", **BRIEF)
    rows = sweep(start_from="base")
    assert sweep(start_from="base") == rows
    shutil.rmtree("base")
    with pytest.raises(UserError, match="no run at base"):
        sweep(start_from="base", seed=1)
    tinyiborm.train("dqn", "base", env="levers", seed=1, **BRIEF)
    with pytest.raises(UserError, match="base changed"):
        sweep(start_from="base", seed=[0, 1])
    assert "mixes versions" in sweep(start_from="base", seed=[0, 1], accept_changes=True).report


def test_a_package_that_pip_put_in_any_folder_is_not_the_users(sweep, tmp_path):
    (target := tmp_path / "target").mkdir()
    edit(target)
    (target / "game-1.dist-info").mkdir()
    (target / "game-1.dist-info/RECORD").write_text("game/__init__.py,,\n")
    sys.path.insert(0, str(target))  # The fixture restores the path.
    assert list(hashes_of_modules(["game.task", "late", "numpy"])) == ["late.py"]


def test_lambdas_are_told_apart_or_refused():
    pool = [lambda seen: 0 * seen.own[..., 0], lambda seen: 0 * seen.own[..., 0] + 1]
    assert len(tinyiborm.evaluate("rank", 2, partners=pool)["partners"]) == 2
    with pytest.raises(UserError, match="two different partners"):
        tinyiborm.evaluate("rank", 2, partners=[lambda seen: seen < 0, lambda seen: seen > 0])


@pytest.fixture
def old_sweep(sweep, tmp_path):
    """Sweeps in a folder of format 4, which holds a run of dqn and a run of ppo."""
    shutil.copytree(ROOT / "tests/format4/sweeps/cartpole", tmp_path / "out")
    asked = {"env": "CartPole-v1", "steps": 300, "test_episodes": 5, "hidden1": 8, "hidden2": 8}
    return lambda **axes: tinyiborm.sweep("out", **asked | axes)


def test_a_sweep_of_format_4_grows_with_the_defaults_that_it_was_made_with(old_sweep, tmp_path):
    old = {path: path.read_bytes() for path in tmp_path.glob("out/*/c*")}
    assert "releases" not in old_sweep(algo="dqn").report
    for _ in range(2):
        rows = old_sweep(algo=["dqn", "ppo"], seed=[0, 1])
    assert [row["status"] for row in rows] == ["ok"] * 4 and rows[0]["team_return"] == 9.4
    assert "| dqn | 2 |" in rows.report and "| ppo | 2 |" in rows.report
    assert "accepted" not in rows.report and "Different releases" in rows.report
    assert len(old) == 4 and all(path.read_bytes() == was for path, was in old.items())
    runs = [Run.open(f"out/{row['run']}") for row in rows]
    for first, second in (runs[:2], runs[2:]):
        assert (first.format, second.format) == (4, FORMAT)
        assert first.recorded.items() - second.recorded.items() == {("seed", 0)}
    assert runs[1].recorded["n_step"] == 1 and runs[3].recorded["critic_width"] == 0.5


def test_a_setting_that_an_old_run_lacks_makes_a_new_arm(old_sweep):
    old = Run.open("out/dqn_210ff43d_seed=0").recorded
    given = {name: value for name, value in old.items() if value not in (None, "")}
    rows = old_sweep(algo="dqn", n_step=3, **given)
    assert [Run.open(f"out/{row['run']}").format for row in rows] == [FORMAT, 4, 4]
    assert "| dqn n_step=3 | 1 |" in rows.report and "| dqn n_step=1 | 1 |" in rows.report


def test_an_older_run_on_the_users_code_cannot_be_checked(sweep, tmp_path):
    (row,) = sweep(env="game.task:Walk")
    config = json.loads((path := tmp_path / "out" / row["run"] / "config.json").read_text())
    del config["made_from"]
    path.write_text(json.dumps(config))
    for more in ({"seed": 1}, {"gamma": 0.1}):
        with pytest.raises(UserError, match="game/task.py.* can't be checked"):
            sweep(env="game.task:Walk", **more)
    assert "may mix versions" in sweep(env="game.task:Walk", seed=1, accept_changes=True).report
