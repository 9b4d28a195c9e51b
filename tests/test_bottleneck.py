"""The bottleneck study's scores against planted runs, and its probes against planted codes."""

import math

import numpy as np
import pytest
from conftest import SMALL, build, trained

from tinyiborm.studies import bottleneck, probes
from tinyiborm.studies.bottleneck import DECAYED, NAMES, best_settings, report, sweeps

TRIALS = [
    {"algo": "smadron", "lambda1": 0.1, "mean_return": -5, "success_rate": 0.9},
    {"algo": "smadron", "lambda1": 0.3, "mean_return": -6, "success_rate": 0.95},
    {"algo": "smadron", "lambda1": 1.0, "status": "failed: no memory"},
    {"algo": "iborm", "lambda1": 0.3, "mean_return": -4},
]


def test_each_method_has_as_many_trials_and_goes_on_with_its_own_best():
    assert best_settings(TRIALS, "smadron") == {"lambda1": 0.1}
    plan = sweeps(False, {"tuning": TRIALS})
    assert [job.algo for job in plan["tuning"]] == [algo for algo in NAMES for _ in range(4)]
    for name in ("badges", "longer", "default-loop", "seven", "cues"):
        weights = {(job.algo, job.config.lambda1) for job in plan[name]}
        assert {weight for algo, weight in weights if algo == "smadron"} == {0.1}
        assert {weight for algo, weight in weights if algo == "iborm"} <= {0.3}
    reported = {job.config.seed for name in plan.keys() - {"tuning"} for job in plan[name]}
    assert reported == set(range(5)) and {job.config.seed for job in plan["tuning"]} == {100}


def test_the_report_puts_planted_scores_in_their_cells(tmp_path):
    def planted(sweep, job):
        """Seeds differ by much, and methods by little: only pairing by seed gives these leads."""
        settings, rank = job.settings, list(NAMES).index(job.algo)
        points = 50 + rank + 2 * settings["seed"] - settings.get("badges", 0) / 16
        points += {"seven": -20, "default-loop": 10, "untuned": -10}.get(sweep, 0) + settings.get(
            "lambda2", 0
        ) // 1
        return {"algo": job.algo, **settings, "success_rate": points / 100, "mean_return": points}

    results = {k: [planted(k, job) for job in jobs] for k, jobs in sweeps(False, {}).items()}
    tables = report(results, tmp_path).split("\n\n")

    def row(title, name):
        table = next(table for table in tables if table.startswith(f"| {title} |"))
        (line,) = (line for line in table.splitlines() if line.startswith(f"| {name} |"))
        return line.split(" | ")[1], line.split(" | ")[-1].strip(" |")

    assert row("N=4", "iborm") == ("57.0 ± 3.9", "3.0 (all 5)")  # 2.776 · √10 / √5
    assert row("N=7", "smadron") == ("36.0 ± 3.9", "2.0 (all 5)")
    assert row("16 badges", "smadron, weight decay") == ("57.0 ± 3.9", "2.0 (all 5)")
    assert row("64 badges", "blind") == ("54.0 ± 3.9", "2.0 (all 5)")
    assert row("20,000 episodes", "iborm-vib") == ("55.0 ± 3.9", "3.0 (all 5)")
    default_loop = "20,000 episodes, default loop"
    assert row(default_loop, "iborm-vib, defaults") == ("65.0 ± 3.9", "3.0 (all 5)")
    assert row(default_loop, "smadron, defaults") == ("42.0 ± 3.9", "-20.0 (all 5)")
    assert row("8 distractors", "iborm-vib, λ2 = 0.1")[0] == "59.0 ± 3.9"
    assert row("8 distractors", "iborm-vib, λ2 = 1")[0] == "60.0 ± 3.9"
    assert (tmp_path / "badges.png").exists()


def test_trials_are_scored_on_other_test_tasks(monkeypatch):
    monkeypatch.setattr(bottleneck, "train_and_score", lambda job, folder, seed=0: {"tasks": seed})
    plan = sweeps(True, {})
    assert bottleneck.work(plan["tuning"][0], None) != bottleneck.work(plan["team"][0], None)


def test_weight_decay_shrinks_the_encoder_alone(rng):
    batch = trained("smadron", **SMALL).replay.sample(rng, 8)
    plain, decayed = build("smadron"), build(DECAYED, decay=2.0)
    for method in (plain, decayed):
        method.update(batch, 0.1)
    for name, weights in plain.params.items():
        assert decayed.params[name] == pytest.approx(weights * (0.8 if name == "encoder" else 1))


def probed(code, monkeypatch):
    """With four badges behind a one-hot of the action, which is one of four at random."""
    rng = np.random.default_rng(0)
    actions = rng.integers(4, size=probes.SAMPLES)
    behaviour = np.hstack([np.eye(4)[actions], rng.normal(size=(len(actions), 4))], dtype="f")
    monkeypatch.setattr(probes, "STEPS", 200)
    monkeypatch.setattr(probes, "behaviour_samples", lambda method, rng: (behaviour, actions))
    method = build("smadqn", agents=4, badges=4)
    method.encode = lambda _, behaviour: code(behaviour)
    return probes.probe(method)


def test_probes_of_a_code_that_keeps_the_action_and_one_badge(monkeypatch):
    found = probed(lambda x: x[:, :5], monkeypatch)
    assert found["action_accuracy"] == 1
    assert found["badge_r2"] == pytest.approx(1 / 4, abs=0.02)
    assert found["badge_share"] == pytest.approx(1 / (1 + 4 * 3 / 16), abs=0.02)


def test_a_code_of_badges_alone_lies_on_the_floor_of_the_information_plane(monkeypatch):
    found = probed(lambda x: 7 * x[:, 4:], monkeypatch)
    assert found["action_information"] == pytest.approx(0, abs=0.03)
    assert found["observation_information"] == pytest.approx(4 * math.log(2) / 2, abs=0.08)


def test_a_code_of_the_action_alone_lies_on_the_diagonal(monkeypatch):
    found = probed(lambda x: x[:, :4], monkeypatch)
    assert found["badge_share"] == 0 and 0.5 < found["action_information"] < math.log(4)
    assert found["observation_information"] == pytest.approx(found["action_information"], abs=0.06)
