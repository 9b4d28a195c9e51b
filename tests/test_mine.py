import numpy as np
import pytest
from conftest import assert_matches_finite_differences

from tinyiborm import UserError, estimate_mi
from tinyiborm.engine.mine import Mine, negatives_order
from tinyiborm.experiments.probes import INFORMATION_NOISE, noisy_information


def gaussians(rng, dimensions, nats):
    rho = np.sqrt(1 - np.exp(-2 * nats / dimensions))
    x, noise = rng.normal(size=(2, 8000, dimensions))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


@pytest.mark.parametrize("dimensions, nats", [(5, 0), (1, 0.5), (1, 2), (5, 0.5), (5, 2)])
def test_correlated_gaussians(rng, dimensions, nats):
    estimate = estimate_mi(*gaussians(rng, dimensions, nats))
    assert estimate == pytest.approx(nats, abs=max(0.05, nats / 10))


def test_a_copied_label(rng):
    labels = rng.integers(7, size=8000)
    assert estimate_mi(labels, labels) == pytest.approx(np.log(7), rel=0.1)


def test_scale_and_cubing_change_nothing(rng):
    x, y = (part[:150] for part in gaussians(rng, 1, 1))
    assert estimate_mi(1e12 * x + 1e14, 1e-30 * y**3) == estimate_mi(x, y) > 0.3


@pytest.mark.parametrize(
    "x, cause",
    [(np.ones(150), "paired"), (np.full(200, np.nan), "NaN"), ([1, 2], "100"), (["a"], "numbers")],
)
def test_bad_samples_are_refused(x, cause):
    with pytest.raises(UserError, match=cause):
        estimate_mi(x, np.ones(200))


def test_negatives_never_pair_a_row_with_itself():
    for rows in range(2, 9):
        order = negatives_order(rows)
        assert sorted(order) == list(range(rows)) and (order != np.arange(rows)).all()


def test_the_moving_average_corrects_the_gradient_and_not_the_value(rng):
    x, z = rng.normal(size=(2, 32, 3)).astype(np.float32)
    critic = Mine(rng, 6, learning_rate=0, hidden=(8,))
    critic.fit(x, z)
    value, batch_mean = critic.estimate(x, z), np.exp(critic.log_average)
    assert batch_mean == pytest.approx(np.exp(critic.scores(critic.params, x, z)[1]).mean())
    critic.log_average = np.log(5.0)
    assert critic.estimate(x, z) == value and critic.log_average == np.log(5.0)
    grads, average = critic.fit(x, z), 0.99 * 5 + 0.01 * batch_mean
    assert np.exp(critic.log_average) == pytest.approx(average)

    def corrected(params):
        joint, shuffled = critic.scores(params, x, z)
        return np.exp(shuffled).mean() / average - joint.mean()

    assert_matches_finite_differences(corrected, critic.params, grads)


def test_noisy_information_matches_the_gaussian_channel(rng):
    capacity = np.log(1 + 1 / INFORMATION_NOISE**2)  # of two dimensions
    assert noisy_information(rng.normal(size=(2000, 2)), rng) == pytest.approx(capacity, abs=0.08)
