"""Sweeps compare like with like, on any task and method, and in folders of any age."""

import csv
import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pytest
from conftest import ROOT, SMALL, assert_same_run, cli, flags, refused

import tinyiborm
from tinyiborm import UserError
from tinyiborm.commands.sweeps import _alternatives
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.lab import logbook
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.runs import Run
from tinyiborm.lab.sweeps import executors, jobs
from tinyiborm.lab.sweeps.grid import as_words, grid
from tinyiborm.methods import METHODS
from tinyiborm.methods.base import setting
from tinyiborm.methods.smadqn import Dqn, SmadqnConfig

pytest.importorskip("pettingzoo")
from toys import Cue, Echo  # noqa: E402

BRIEF = {"steps": 40, "warmup": 10, "hidden1": 4, "hidden2": 4}


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """In a thread, where patches hold, and without the figures, which take most of the time."""
    monkeypatch.setattr(NavigationKind, "test_episodes", 20)
    monkeypatch.setattr(import_module("tinyiborm.lab.comparing.sweep"), "_draw", lambda *_: None)
    with ThreadPoolExecutor(2) as threads:
        yield lambda out=tmp_path, **axes: tinyiborm.sweep(out, executor=threads, **axes)


def report(folder):
    return (folder / "results.md").read_text("utf-8")


@pytest.mark.parametrize(
    "line, words",
    [
        ("iborm,iborm-set --agents 3 --strangers", "iborm-set trains on plain navigation"),
        ("iborm,iborm-set", "give one --agents for both"),
        ("dqn,ddpg", "dqn would run with --env navigation, and ddpg with --env Pendulum-v1"),
        ("dqn,ddpg --env Pendulum-v1", "dqn needs discrete actions"),
        ("dqn,ddpg --env navigation", "ddpg needs continuous actions"),
        ("dqn --env navigation,CartPole-v1 --agents 4", "CartPole-v1 doesn't use --agents"),
        ("dqn --env toys:Cue --env-arg size=1,2", "can't make toys:Cue"),
    ],
)
def test_unlike_tasks_are_refused_before_anything_is_written(line, words, tmp_path):
    assert words in refused("sweep", "--out", tmp_path / "out", "--algo", *line.split())
    assert not (tmp_path / "out").exists()


def test_iborm_set_is_scored_on_the_team_that_was_asked_for(sweep, tmp_path):
    results = sweep(algo=["dqn", "iborm-set"], agents=4, episodes=2)
    scores = tinyiborm.evaluate(tmp_path / results[1]["run"], agents=4)
    assert results[1]["mean_return"] == scores["mean_return"]
    assert "| dqn − iborm-set |" in report(tmp_path)


def test_a_caveat_comes_before_the_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "open_pool", lambda *_: sys.exit(3))
    result = cli("sweep", "--out", tmp_path, "--algo", "iborm,dqn", "--agents", "3,12,20")
    assert result.exit_code == 3 and result.stderr.count("--algo iborm-set learns") == 4


def test_later_seeds_and_arms_join_the_report(sweep, tmp_path):
    sweep(algo="dqn", seed=np.arange(2), **SMALL)
    assert sorted(r["seed"] for r in sweep(algo="dqn", seed=5, **SMALL)) == [0, 1, 5]
    assert "| dqn | 3 |" in report(tmp_path)
    rows = sweep(algo="smadqn", gamma=0.3, seed=[0, 1], **SMALL)
    assert {(row["algo"], row["gamma"]) for row in rows} == {("dqn", 0.6), ("smadqn", 0.3)}
    assert "| dqn | 3 |" in report(tmp_path) and "| smadqn − dqn |" in report(tmp_path)
    assert len(sweep(algo="dqn", gamma=0.6, **SMALL)) == 5  # That is its default, so it is no news.
    assert len(sweep(algo="dqn", gamma=0.5, **SMALL)) == 6
    assert "| dqn gamma=0.5 | 1 |" in report(tmp_path)
    with pytest.raises(UserError, match="another task"):
        sweep(algo="dqn", agents=4, **SMALL)


@dataclass
class NotedConfig(SmadqnConfig):
    note: str = "plain"
    hindsight: bool = setting(False)


class Noted(Dqn):
    config_type = NotedConfig


def test_arms_that_differ_in_a_users_own_setting_stay_apart(sweep, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "noted", Noted)
    notes = ["a/b", "a b", "A-b", "|" * 300]
    results = sweep(algo=["dqn", "noted"], note=notes, **SMALL)
    assert len({result["run"].casefold() for result in results}) == 5
    assert [Run.open(tmp_path / r["run"]).settings["note"] for r in results[1:]] == notes
    text = report(tmp_path)
    arms = [line.split(" | ")[0] for line in text.splitlines() if line.startswith("| noted note=")]
    assert len({arm for arm in arms if " − " not in arm}) == 4
    assert sum(" − " in arm for arm in arms) == 6 and text.count("| dqn − noted note=") == 4


def test_every_flag_at_once_fits_in_a_folders_name(sweep):
    everything = grid(**SMALL)[0].plan.settings | {"seed": [0, 1], "gamma": [0.5, 0.6]}
    names = [result["run"] for result in sweep(**everything)]
    assert len(set(names)) == 4 and max(map(len, names)) < 80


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


@pytest.mark.parametrize(
    "typed, values",
    [
        ("N=3,4", ["N=3", "N=4"]),
        ("size=(3,4)", ["size=(3,4)"]),
        ("size=[1,2],[3]", ["size=[1,2]", "size=[3]"]),
        ("mode=easy,true", ["mode=easy", "mode=true"]),
        ("text='a,b'", ["text='a,b'"]),
        ("label=(3,4),auto", ["label=(3,4)", "label=auto"]),
        ("text=", ["text="]),
    ],
)
def test_an_env_arg_is_split_at_its_outer_commas(typed, values):
    assert _alternatives(typed) == values


def test_a_label_tells_a_number_from_its_text():
    assert as_words("env_arg", {"a": 3, "b": "3", "c": "easy"}) == "a=3 b='3' c=easy"


def test_a_worker_that_joins_late_with_another_version_refuses():
    assert "a worker has tinyiborm" in jobs._work(b"", {}, "0.0", "sweep", {})[0]["status"]


def test_a_users_own_results_are_not_overwritten(sweep, tmp_path):
    (tmp_path / "results.md").write_text("my notes")
    with pytest.raises(UserError, match="would overwrite .*results.md"):
        sweep(algo="dqn", **SMALL)
    assert report(tmp_path) == "my notes"


def test_when_every_run_fails_the_error_is_their_cause(tmp_path, monkeypatch):
    here = ThreadPoolExecutor(1)
    monkeypatch.setattr(executors, "open_pool", lambda *_: executors.given_executor(here, "s"))
    monkeypatch.setattr(jobs, "carry_out", lambda *_, **__: 1 / 0)
    for _ in range(2):
        result = cli("sweep", "--out", tmp_path)
        assert result.exit_code == 1 and "ZeroDivisionError" in result.stderr.splitlines()[-1]


class Duel(Cue):
    """What the first agent wins, the second loses."""

    def step(self, actions):
        rewards, *rest = super().step(actions)
        return (rewards[:, :1] - rewards[:, 1:] + 1) * [1, -1], *rest


def test_rivals_are_scored_one_by_one_and_ranked_by_nothing(sweep, tmp_path):
    rows = sweep(algo=["dqn", "smadqn"], task=Duel(), **BRIEF)
    first, second = (value for name, value in rows[0].items() if name.startswith("return of"))
    assert first == -second != 0 and rows._repr_markdown_() == report(tmp_path)
    assert " − " not in report(tmp_path) and "team_return" not in report(tmp_path)
    assert rows[0]["team_return"] == 0
    with pytest.raises(UserError, match="vdn: the agents .* compete"):
        sweep(tmp_path / "other", algo=["dqn", "vdn"], task=Duel(), **BRIEF)


def test_a_report_says_what_each_arm_was_paid(sweep, tmp_path):
    sweep(algo=["dqn", "vdn"], task=Cue(), **BRIEF)
    assert "| dqn | 40 steps | its own reward |" in report(tmp_path)
    assert "| vdn | 40 steps | the team's reward | nothing |" in report(tmp_path)
    assert "| dqn − vdn |" in report(tmp_path)  # Choosing vdn says that they are a team.


def test_a_variant_in_a_users_file_is_swept_against_iborm_on_their_task(tmp_path):
    shutil.copy(ROOT / "tests" / "toys.py", tmp_path / "mine.py")
    line = "sweep --out s --jobs 1 --algo iborm,mine:Cautious --caution 0.1,0.9 --env mine:Cue"
    words = [*line.split(), "--env-arg", "learners=1,2", "--env-arg", "height=2", *flags(BRIEF)]
    words += ["--interests", "shared", "--no-team-reward"]
    done = subprocess.run(
        [sys.executable, ROOT / "cli.py", *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader((tmp_path / "s/results.csv").read_text().splitlines()))
    assert [row["learners"] for row in rows] == list("121212")
    for row in rows:
        per_agent = float(row["team_return"]) / int(row["learners"])
        assert per_agent == pytest.approx(float(row["mean_return"]), abs=1e-5)
    assert "| arm | seeds | team_return | success_rate, % | return of agent 0 |" in done.stdout
    assert "| iborm height=2 learners=2 | 40 steps | its own reward | False |" in done.stdout
    assert done.stdout.count("learners=2 − mine:Cautious height=2 learners=2 caution=0.9 |") == 1
    assert done.stdout.count(" − ") == 6 and (tmp_path / "s/curves.png").exists()


SCRIPT = """
import gymnasium, tinyiborm, toys
from tinyiborm.methods import METHODS

if __name__ == "__main__":
    class Hidden(toys.Cautious):
        pass

    METHODS["hidden"] = Hidden
    gymnasium.register("Late-v0", lambda: toys.Echo())
    for out, task in ("id", {"env": "Late-v0"}), ("object", {"task": toys.Cue()}):
        (result,) = tinyiborm.sweep(out, jobs=1, algo="hidden", steps=20, **task)
        print(result["status"], result["learners"])
"""


def test_what_a_script_registers_or_makes_reaches_its_workers(tmp_path):
    shutil.copy(ROOT / "tests" / "toys.py", tmp_path)
    (tmp_path / "script.py").write_text(f"import sys; sys.path.append({str(ROOT)!r}){SCRIPT}")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"ok", b"1", b"ok", b"2"], done.stderr


class Ageing(Cue):
    """Pays less and less, so a run would notice if another had played it before."""

    age = 0

    def step(self, actions):
        self.age += 1
        rewards, *rest = super().step(actions)
        return rewards / self.age, *rest


def test_each_run_gets_a_task_of_its_own(sweep, tmp_path):
    task = Ageing()
    for out, seeds in (("alone", 1), ("second", [0, 1])):
        name = sweep(tmp_path / out, algo="dqn", task=task, seed=seeds, **BRIEF)[-1]["run"]
    assert_same_run(tmp_path / "alone" / name, tmp_path / "second" / name)
    assert vars(task) == vars(Ageing())
    task.lock = threading.Lock()
    with pytest.raises(UserError, match="can't be copied"):
        sweep(algo="dqn", task=task)


def test_a_folder_knows_its_task_object_again(sweep, tmp_path):
    sweep(algo="dqn", task=Cue(), **BRIEF)
    assert len(sweep(algo="dqn", task=Cue(), seed=1, **BRIEF)) == 2
    hidden = Cue()
    hidden.height = np.ones(3) * 2
    for other in (Cue(height=2.0), Cue(learners=1), hidden, Ageing(), Echo(), None):
        with pytest.raises(UserError, match="choose another"):
            sweep(algo="dqn", task=other, seed=2, **BRIEF)
    assert len(list(tmp_path.glob("dqn*"))) == 2


def test_a_seed_that_never_hears_of_success_counts_as_none(sweep, tmp_path):
    first, _ = sweep(algo="dqn", task=(echo := Echo()), seed=[0, 1], **BRIEF)
    path = tmp_path / first["run"] / "result.json"
    path.write_text(json.dumps({"status": "ok", "team_return": 0, "version": first["version"]}))
    assert sweep(algo="dqn", task=echo, **BRIEF)[0]["success_rate"] == 0


def test_a_large_grid_builds_an_environment_for_each_arm_and_not_each_seed(monkeypatch):
    made, init = [], Cue.__init__
    monkeypatch.setattr(Cue, "__init__", lambda self, height: made.append(init(self, height)))
    heights = ["height=1", "height=2"]
    runs = grid("dqn", env="toys:Cue", env_arg=heights, gamma=np.linspace(0, 1, 10), seed=range(10))
    assert len({job.name for job in runs}) == 200 and len(made) == 20


def test_windows_gets_no_more_processes_than_it_allows(monkeypatch):
    asked = []
    monkeypatch.setattr(executors, "sys", type("sys", (), {"platform": "win32"}))
    monkeypatch.setattr(
        executors, "ProcessPoolExecutor", lambda n, *_: asked.append(n) or ThreadPoolExecutor(1)
    )
    with executors.local_processes(128, "sweep"):
        assert asked == [61]


FORMAT_1 = {  # made by 0.1.0: seed 0 is finished, and the last method's seed 1 was stopped
    "gym": {"algo": "a2c", "env": "CartPole-v1", "steps": 1000},
    "navigation": {"algo": ["a2c", "iborm-set"], "episodes": 8, "side_by_side": 4}
    | {"width": 2, "code_size": 2, "lambda2": 0, "lambda3": 0},
}


@pytest.mark.parametrize("name", FORMAT_1)
def test_a_sweep_of_format_1_opens_resumes_and_grows(name, sweep, tmp_path):
    out = shutil.copytree(ROOT / "tests/format1/sweeps" / name, tmp_path / name)
    finished = {path: path.read_bytes() for path in out.glob("*seed=0*/[cm]*")}
    (stopped,) = out.glob("*seed=1*/metrics.csv")
    logged = stopped.read_text()
    for _ in range(2):
        results = sweep(out, seed=range(3), hidden1=4, hidden2=4, **FORMAT_1[name])
    assert finished == {path: path.read_bytes() for path in out.glob("*seed=0*/[cm]*")}
    assert stopped.read_text().startswith(logged) and stopped.read_text() != logged
    assert {result["status"] for result in results} == {"ok"} and " − " not in report(out)
    for result in results[::3]:  # The finished runs have been scored again, on today's tests.
        assert result["mean_return"] == tinyiborm.evaluate(out / result["run"])["mean_return"]
    oldest, newest = (Plan.of(Run.open(out / results[n]["run"])).settings for n in (-3, -1))
    assert oldest | {"seed": 2} == newest  # though today's defaults differ


@pytest.mark.parametrize("key", ["algo", "env"])
def test_a_shared_sweep_loads_no_code_from_inside_itself(key, sweep, tmp_path, monkeypatch):
    out = shutil.copytree(ROOT / "tests/format1/sweeps/gym", tmp_path / "shared")
    axes = FORMAT_1["gym"] | {"hidden1": 4, "hidden2": 4}
    run = out / sweep(out, **axes)[0]["run"]
    config = json.loads((run / "config.json").read_text())
    (config if key == "algo" else config["settings"])[key] = "planted:Thing"
    (run / "config.json").write_text(json.dumps(config))
    (out / "planted.py").write_text("raise SystemExit('it ran')")
    monkeypatch.chdir(out)
    assert "no code is loaded" in refused("eval", run.name)
    (run / "result.json").write_text("{}")  # It would have to be scored again.
    assert (
        "choose another" in (why := refused("sweep", "--out", ".", *flags(axes)))
        or "no code" in why
    )
    assert cli("plot", ".", "--out", tmp_path / "a.svg").exit_code == 0
