import csv
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import SMALL, trained

import tinyiborm
from tinyiborm.envs.navigation import trials
from tinyiborm.studies import probes, sets, study
from tinyiborm.studies.reproduction import expected_seconds


@pytest.mark.parametrize(
    "name, words, picture",
    [
        ("bottleneck", "iborm-vib, λ2 = 1 |", "information-plane.png"),
        ("sets", "without the code z", None),
    ],
)
def test_a_study_in_miniature(name, words, picture, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "QUICK_EPISODES", 10)
    monkeypatch.setattr(trials, "TEST_TASKS", 5)
    monkeypatch.setattr(probes, "STEPS", 2)
    monkeypatch.setattr(probes, "EPISODES", 20)
    monkeypatch.setattr(sets, "SIZES", (3, 7))
    monkeypatch.setattr(sets, "AWKWARD_SIZES", (3,))
    monkeypatch.setattr(sets, "STARTS", {"point": "one point"})
    monkeypatch.setattr(sets, "ABLATION_SIZES", (7,))
    assert expected_seconds(name, tmp_path, quick=True) > 0
    with ThreadPoolExecutor(1) as here:  # where the patches hold
        results, report = tinyiborm.reproduce(name, tmp_path, quick=True, executor=here)
    assert {result["status"] for result in results} == {"ok"}
    text = report.read_text("utf-8")
    assert text.startswith("The quick form") and words in text
    assert len(list(csv.DictReader(report.with_suffix(".csv").read_text().splitlines()))) == len(
        results
    )
    assert not picture or (report.parent / picture).exists()
    assert expected_seconds(name, tmp_path, quick=True) == 0


def test_probes_recover_what_a_code_keeps_and_nothing_else():
    method = trained("smadqn", distractors=4, **SMALL)
    kept = probes.probe(method)  # SMADQN's z is its whole behaviour observation
    assert min(kept["cue_r2"], kept["noise_r2"]) > 0.95
    method.encode = lambda _, behaviour: behaviour * np.float32([1, 1, 1, 1, 1, 1, 0, 0])
    dropped = probes.probe(method)
    assert dropped["cue_r2"] > 0.95 and dropped["noise_r2"] < 0.05


def test_probes_magnify_a_faint_code_and_report_its_true_size(monkeypatch):
    monkeypatch.setattr(probes, "STEPS", 100)
    method = trained("smadqn", distractors=4, **SMALL)
    method.act = lambda seen: np.zeros(seen.own.shape[:2], int) + np.arange(3)  # whatever z is
    loud = probes.probe(method)
    method.encode = lambda _, behaviour: behaviour / 100
    expected = loud | {"code_deviation": loud["code_deviation"] / 100}
    assert probes.probe(method) == pytest.approx(expected, rel=0.05)
