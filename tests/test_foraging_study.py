"""`reproduce foraging`: its scores on planted runs, and the whole of it in miniature."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import build

import tinyiborm
from tinyiborm.envs import make_task
from tinyiborm.envs.foraging import kind
from tinyiborm.envs.navigation import trials
from tinyiborm.studies import foraging, study
from tinyiborm.studies.foraging import ARMS, MAIN
from tinyiborm.studies.reproduction import expected_seconds


def plant(folder, env, rows):
    folder.mkdir(parents=True)
    config = {"format": 2, "algo": "vdn", "own_task": False, "settings": {"env": env}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "metrics.csv").write_text("steps,mean_return\n" + "".join(f"{r}\n" for r in rows))


def test_a_curve_is_the_teams_and_its_area_weighs_rounds_by_their_steps(tmp_path):
    plant(tmp_path / "run", "foraging-10x10-3p-3f", ["300,0.1", "400,0.3", "420,"])
    steps, team_return = foraging.curve(tmp_path / "run")
    assert steps.tolist() == [300, 400] and team_return.tolist() == pytest.approx([0.3, 0.9])
    assert foraging.area(steps, team_return) == pytest.approx((300 * 0.3 + 100 * 0.9) / 400)


def test_the_textbook_table_reads_each_curve_at_the_textbooks_steps(tmp_path):
    results = {}
    for sweep, steps in (("raw", 4_000_000), ("tasks", 1_000_000)):
        plant(tmp_path / sweep / "run", MAIN, ["0,0", f"{steps},0.4"])
        run = {"run": "run", "algo": "vdn", "env": MAIN, "steps": steps, "team_return": 1}
        results[sweep] = [run, run | {"run": "another method's", "algo": "dqn"}]
    text = foraging.textbook_table(results, tmp_path)
    assert "| vdn, raw view | 0.04 | 0.20 | 0.40 | 0.60 | 0.78 |" in text
    assert "| vdn, relative view | 0.16 | 0.80 | – | – | – |" in text


def test_each_arm_is_compared_at_the_rate_that_won_its_own_tuning():
    planted = [
        ("iborm", 0.001, (0.9, 0.1)),
        ("iborm", 0.01, (0.6, 0.6)),
        ("iborm with hindsight", 0.001, (0.8,)),  # its other seed failed
        ("iborm with hindsight", 0.003, (0.5, 0.5)),
        ("vdn", 0.003, (1.0, 1.0)),
    ]
    tuning = [
        ARMS[arm] | {"learning_rate": rate, "seed": 100 + index, "team_return": value}
        for arm, rate, values in planted
        for index, value in enumerate(values)
    ]
    plan = foraging.sweeps(False, {"tuning": tuning})
    rates = {(j.algo, j.settings.get("hindsight"), j.config.learning_rate) for j in plan["tasks"]}
    assert len(rates) == len(ARMS)
    assert {("iborm", False, 0.01), ("iborm", True, 0.003), ("vdn", None, 0.003)} < rates
    assert not {j.config.seed for j in plan["tuning"]} & {j.config.seed for j in plan["tasks"]}


def test_repeats_are_counted_for_each_agent():
    def policy(task):
        """One waits, and the other turns every step. Neither loads, so all episodes are whole."""
        return np.tile([0, task.time % 2], (len(task.foods), 1))

    assert foraging.repeat_rate(SimpleNamespace(task=make_task(MAIN), policy=policy), 3) == 0.5


def test_each_part_of_the_behaviour_is_all_that_its_variant_sees():
    seen = {}
    for part, algo in foraging.PARTS.items():
        method = build(algo, env=MAIN)
        features = np.eye(method.task.observe().behaviour.shape[-1], dtype=np.float32)
        codes = method.encode(method.params, features)
        seen[part] = np.flatnonzero(codes.any(1)).tolist()
    assert seen == {"the last move alone": [0, 1], "all but the last move": list(range(2, 25))}


def test_the_study_in_miniature(tmp_path, monkeypatch):
    monkeypatch.setattr(foraging, "QUICK_STEPS", 120)
    monkeypatch.setattr(foraging, "TASKS", {MAIN: 0})
    monkeypatch.setattr(foraging, "LEARNING_RATES", (0.003,))
    monkeypatch.setattr(foraging, "repeat_rate", lambda player: 0.5)
    monkeypatch.setattr(kind, "TEST_EPISODES", 2)
    monkeypatch.setattr(kind, "PLAYERS_AT_ONCE", 3)
    monkeypatch.setattr(kind, "REPLAY_BYTES", 1e5)
    monkeypatch.setitem(kind.A2C, "side_by_side", 1)
    monkeypatch.setattr(study, "QUICK_EPISODES", 2)
    monkeypatch.setattr(trials, "TEST_TASKS", 2)
    assert expected_seconds("foraging", tmp_path, quick=True) > 0
    with ThreadPoolExecutor(1) as here:  # where the patches hold
        results, report = tinyiborm.reproduce("foraging", tmp_path, quick=True, executor=here)
    assert {result["status"] for result in results} == {"ok"}
    assert "| navigation, no hindsight | – |" in report.read_text("utf-8")
    assert {path.name for path in report.parent.glob("*.png")} == {
        "foraging.png",
        "foraging-curves.png",
    }
