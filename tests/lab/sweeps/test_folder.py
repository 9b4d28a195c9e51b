import json
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from conftest import ROOT, SMALL, cli, flags, refused

import tinyiborm
from tests.shared.sweeps import BRIEF, report
from tinyiborm import UserError
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.runs import Run
from tinyiborm.methods import METHODS
from tinyiborm.methods.base import setting
from tinyiborm.methods.smadqn import Dqn, SmadqnConfig

pytest.importorskip("pettingzoo")

from toys import Cue, Echo

from tests.shared.cues import Ageing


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


def test_a_users_own_results_are_not_overwritten(sweep, tmp_path):
    (tmp_path / "results.md").write_text("my notes")
    with pytest.raises(UserError, match="would overwrite .*results.md"):
        sweep(algo="dqn", **SMALL)
    assert report(tmp_path) == "my notes"


def test_a_sweep_recognises_its_task_object_when_it_resumes(sweep, tmp_path):
    sweep(algo="dqn", task=Cue(), **BRIEF)
    assert len(sweep(algo="dqn", task=Cue(), seed=1, **BRIEF)) == 2
    hidden = Cue()
    hidden.height = np.ones(3) * 2
    for other in (Cue(height=2.0), Cue(learners=1), hidden, Ageing(), Echo(), None):
        with pytest.raises(UserError, match="choose another"):
            sweep(algo="dqn", task=other, seed=2, **BRIEF)
    assert len(list(tmp_path.glob("dqn*"))) == 2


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
