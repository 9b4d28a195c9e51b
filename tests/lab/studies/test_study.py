from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from tinyiborm.lab import progress
from tinyiborm.lab.studies import study

RETURNS = {0.1: [0.9, 0.1], 0.2: [0.6, 0.6], 0.3: [5.0]}  # The last one's other seed fails.


def planted(job, folder, seed):
    return {"status": "ok", "mean_return": RETURNS[job.config.gamma][job.config.seed - seed]}


def test_tuning_takes_the_best_mean_on_tests_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "train_and_score", planted)
    with ThreadPoolExecutor(1) as here:
        lab = study.Lab(tmp_path, False, {"executor": here})
        best = lab.tune({"arm": {"algo": "dqn", "gamma": [*RETURNS]}}, [100, 101], test_seed=100)
    assert best == {"arm": {"algo": "dqn", "gamma": 0.2}}


def test_each_sweep_of_a_study_has_its_own_estimate_of_the_time_left(monkeypatch, capsys):
    clock = iter([0, 0, 600, 600, 610])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    bar = progress.Progress()
    for done, total in [(0, 1), (1, 1), (0, 4), (1, 4)]:
        bar.show(done, total)
    assert capsys.readouterr().err.endswith("1/4 runs  0m 30s left\n")
