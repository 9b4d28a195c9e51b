import numpy as np
import pytest

from tinyiborm.engine.optim import Adam, RMSProp, annealed, soft_update


def test_adam_is_the_textbook_rule(rng):
    params = {"p": rng.normal(size=5).astype(np.float32)}
    adam, expected, m, v = Adam(params), params["p"].astype(float), 0, 0
    for t in range(1, 200):
        g = (rng.normal(size=5) * [1, 10, 1e-3, 1e-8, 0]).astype(np.float32)
        adam.step(params, {"p": g}, 0.01)
        m, v = 0.9 * m + 0.1 * g.astype(float), 0.999 * v + 0.001 * g.astype(float) ** 2
        expected -= 0.01 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(params["p"], expected, atol=1e-5)
    assert params["p"].dtype == np.float32


@pytest.mark.parametrize("kind", [Adam, RMSProp])
def test_a_dead_unit_produces_no_denormal_numbers(kind):
    params = {"p": np.ones(1, np.float32)}
    optimizer = kind(params)
    moment = (optimizer.m if kind is Adam else optimizer.mean_square)["p"]
    for step in range(1500):
        optimizer.step(params, {"p": np.float32([step == 0])}, 0.01)
        assert moment[0] == 0 or moment[0] >= np.finfo(np.float32).tiny


def test_rmsprop_starts_its_mean_square_at_one():
    params = {"p": np.zeros(1, np.float32)}
    RMSProp(params).step(params, {"p": np.float32([2])}, 0.01)
    assert params["p"][0] == pytest.approx(-0.02 / np.sqrt(0.9 + 0.4))


def test_soft_update_and_annealing_give_known_values():
    target = {"p": np.float32([1, 2])}
    soft_update(target, {"p": np.float32([11, 2])}, 0.1)
    assert target["p"].tolist() == [2, 2]
    assert [annealed(8, done, 0.5) for done in (0, 0.5, 0.75, 1, 1.1)] == [8, 8, 4, 0, 0]
    assert annealed(8, 0.99, 0) == 8
