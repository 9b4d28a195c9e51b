import numpy as np
from conftest import refused

import tinyiborm
from tests.shared.memory import FORAGING, QUICK, Recall


def test_start_from_takes_weights_and_settings_and_starts_the_count_anew(small_run, tmp_path):
    before = (small_run / "checkpoint.npz").read_bytes()
    run = tinyiborm.train(out=tmp_path / "more", start_from=small_run, steps=300, learning_rate=0)
    old, new = tinyiborm.load(small_run), tinyiborm.load(run)
    np.testing.assert_equal(new.params, old.params)
    assert (new.config.hidden1, new.unit, new.optimizer.steps) == (
        16,
        "steps",
        (new.done - 20) // 8,
    )
    assert (small_run / "checkpoint.npz").read_bytes() == before
    for change in (["--hidden1", 5], ["--algo", "a2c"], ["--env", FORAGING]):
        message = refused("train", "--start-from", small_run, *change, "--out", tmp_path / "no")
        assert "doesn't fit" in message and not (tmp_path / "no").exists()


def test_start_from_keeps_the_normalisation_of_an_outside_task(tmp_path):
    first = tinyiborm.train("dqn", tmp_path / "a", task=Recall(), history=2, **QUICK)
    second = tinyiborm.train(out=tmp_path / "b", task=Recall(), start_from=first, steps=2)
    assert tinyiborm.evaluate(second, task=Recall())["mean_return"] == 1
