import numpy as np
import pytest

from tinyiborm import UserError, estimate_mi


def gaussians(rng, dimensions, nats):
    rho = np.sqrt(1 - np.exp(-2 * nats / dimensions))
    x, noise = rng.normal(size=(2, 8000, dimensions))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def slow_series(rng, rows, dimensions):
    """AR(1) with coefficient 0.99 and unit variance."""
    series = rng.normal(size=(rows, dimensions))
    for t in range(1, rows):
        series[t] = 0.99 * series[t - 1] + np.sqrt(1 - 0.99**2) * series[t]
    return series


@pytest.mark.parametrize("dimensions, nats", [(5, 0), (1, 2), (3, 1), (5, 0.5)])
def test_the_estimate_matches_the_closed_form_for_correlated_gaussians(rng, dimensions, nats):
    estimate = estimate_mi(*gaussians(rng, dimensions, nats))
    assert estimate == pytest.approx(nats, abs=0.02, rel=0.07)


def test_dependence_without_correlation_is_found(rng):
    """Flipping the sign of the small values of y can be undone, so it loses nothing."""
    x, y = gaussians(rng, 1, 0.5)
    folded = np.where(abs(y) < 1.54, -y, y)
    assert abs(np.corrcoef(x[:, 0], folded[:, 0])[0, 1]) < 0.3
    assert estimate_mi(x, folded) == pytest.approx(0.5, abs=0.07)


def test_the_estimate_for_a_copy_is_limited_by_the_number_of_rows(rng):
    x = rng.normal(size=(200, 5))
    assert 4 < estimate_mi(x, x) < 2 * np.log(200 / 5)


def test_sorted_and_rounded_gaussians_give_the_known_information(rng):
    x, y = gaussians(rng, 3, 1)
    order = x[:, 0].argsort()
    assert estimate_mi(x[order].round(1), y[order].round(1)) == pytest.approx(1, rel=0.07)


@pytest.mark.parametrize("arrange", [np.array, np.sort])
def test_fifty_labels_and_their_parity_give_the_known_information(rng, arrange):
    labels = arrange(rng.integers(50, size=2000))
    assert estimate_mi(labels, labels % 2) == pytest.approx(np.log(2), abs=0.03)


def test_autocorrelated_series_are_not_overestimated(rng):
    x, y = slow_series(rng, 8000, 3), slow_series(rng, 8000, 3)
    assert estimate_mi(x, y) < 0.05
    noisy = x[:, 0] + 0.5 * x[:, 0].std() * rng.normal(size=8000)
    assert estimate_mi(x[:, 0], noisy) == pytest.approx(np.log(5) / 2, abs=0.2)


@pytest.mark.parametrize("arrange", [np.sort, np.random.default_rng(1).permutation])
def test_repeated_rows_add_no_information(rng, arrange):
    x, y = rng.normal(size=(2, 400, 2))
    rows = arrange(np.arange(8000) % 400)
    assert estimate_mi(x[rows], y[rows]) < 0.05


def test_scaling_and_cubing_do_not_change_the_estimate(rng):
    x, y = (part[:150] for part in gaussians(rng, 1, 1))
    assert estimate_mi(1e12 * x + 1e14, 1e-30 * y**3) == estimate_mi(x, y) > 0.3


def test_constants_hold_no_information():
    assert estimate_mi(np.ones(100), np.zeros(100)) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "x, cause",
    [(np.ones(150), "paired"), (np.full(200, np.nan), "NaN"), ([1, 2], "100"), (["a"], "numbers")],
)
def test_bad_samples_are_refused(x, cause):
    with pytest.raises(UserError, match=cause):
        estimate_mi(x, np.ones(200))
