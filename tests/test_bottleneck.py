"""The bottleneck study's rival with weight decay, and its probes against planted codes."""

import numpy as np
import pytest
from conftest import SMALL, build, trained

from tinyiborm.studies import probes

DECAYED = "tinyiborm.studies.bottleneck:Decayed"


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


def test_badges_have_no_share_in_a_code_of_the_action_alone(monkeypatch):
    assert probed(lambda x: x[:, :4], monkeypatch)["badge_share"] == 0


def test_probes_recover_what_a_code_keeps_and_nothing_else():
    method = trained("smadqn", badges=4, **SMALL)
    kept = probes.probe(method)  # SMADQN's z is its whole behaviour observation
    assert kept["badge_r2"] > 0.95
    method.encode = lambda _, behaviour: behaviour * np.float32([1, 1, 1, 1, 1, 1, 0, 0])
    assert probes.probe(method)["badge_r2"] == pytest.approx(0.5, abs=0.05)


def test_probes_magnify_a_faint_code(monkeypatch):
    monkeypatch.setattr(probes, "STEPS", 100)
    method = trained("smadqn", badges=4, **SMALL)
    method.act = lambda seen: np.zeros(seen.own.shape[:2], int) + np.arange(3)  # whatever z is
    loud = probes.probe(method)
    method.encode = lambda _, behaviour: behaviour / 100
    assert probes.probe(method) == pytest.approx(loud, rel=0.05)
