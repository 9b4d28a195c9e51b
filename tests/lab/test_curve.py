import numpy as np
import pytest
from conftest import SMALL, build, needs_extras, trained

import tinyiborm
from tests.shared.memory import QUICK, Recall
from tests.shared.partners import Tug, ones, zeros
from tinyiborm.lab import curve
from tinyiborm.lab.runs import Run


def test_the_curve_shows_the_scored_policy_and_takes_few_steps(tmp_path, monkeypatch):
    steps, step = [], Recall.step
    monkeypatch.setattr(Recall, "step", lambda self, a: steps.append(len(a)) or step(self, a))
    settings = QUICK | {"steps": 6400, "history": 2, "epsilon": 1.0}
    run = tinyiborm.train("dqn", tmp_path, task=Recall(), tell=lambda _: steps.clear(), **settings)
    metrics = Run.open(run).metrics()
    tested = metrics["test_mean_return"][~np.isnan(metrics["test_mean_return"])]
    assert len(tested) == 20 and (tested[-5:] == 1).all()
    assert metrics["mean_return"][-50:].mean() == pytest.approx(0.5, abs=0.1)
    assert 6400 < sum(steps) < 1.1 * 6400


@pytest.mark.parametrize("settings", [{"distractors": 2}, {"history": 2, "partners": "random"}])
def test_the_curve_changes_no_weight(settings, tmp_path):
    method = build("iborm", **SMALL, **settings)
    list(method.train())
    run = tinyiborm.train("iborm", tmp_path, **SMALL, **settings)
    assert np.isfinite(Run.open(run).metrics()["test_success"]).sum() > 1
    np.testing.assert_equal(tinyiborm.load(run).params, method.params)


def test_the_curve_plays_neither_training_nor_test_episodes(tmp_path, monkeypatch):
    starts, reset = {"curve": [], "rest": []}, curve.Rollout.__init__

    def note(rollout, task, episodes, *budget):
        of_curve = not budget and task.layouts is None
        starts["curve" if of_curve else "rest"].append(task.targets.ravel())
        reset(rollout, task, episodes, *budget)

    monkeypatch.setattr(curve.Rollout, "__init__", note)
    tinyiborm.evaluate(tinyiborm.train(out=tmp_path, **SMALL), 50)
    assert not np.isin(*map(np.concatenate, starts.values())).any()


@needs_extras
def test_tests_during_training_do_not_touch_the_users_task_object(tmp_path):
    from toys import Cue

    class Counting(Cue):
        resets = 0

        def reset(self, rng, episodes):
            self.resets += 1
            super().reset(rng, episodes)

    tinyiborm.train("dqn", tmp_path, task=(tested := Counting()), steps=320)
    trained("dqn", task=(untested := Counting()), steps=320)
    assert tested.resets == untested.resets


@pytest.mark.parametrize("partners", [[], [zeros]])
def test_the_curve_is_tested_with_the_test_partners(partners, tmp_path):
    settings = {"steps": 1500, "update_every": 4, "hidden1": 8, "hidden2": 8, "learning_rate": 0.01}
    tinyiborm.train(
        "dqn", tmp_path, task=Tug(), partners=partners, test_partners=[ones], **settings
    )
    tested = Run.open(tmp_path).metrics()["test_own_return"]
    assert -10 <= tested[np.isfinite(tested)][-1] <= -8  # Beside `zeros`, it would be 0 or more.
