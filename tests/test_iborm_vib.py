import math
import runpy

import numpy as np
import pytest
from conftest import ROOT, SMALL, assert_matches_finite_differences, refused, trained

import tinyiborm
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.lab.runs import Run
from tinyiborm.methods.readers import rate_of

gaussian = runpy.run_path(ROOT / "benchmarks" / "information_curve.py")


def test_the_rate_is_the_mean_divergence_from_the_best_prior(rng):
    mu = rng.normal(1, [0.1, 1, 3], (500, 2, 3))

    def divergence(variance):
        return np.sum((1 + mu**2) / variance + np.log(variance) - 1, -1).mean() / 2

    best = 1 + np.mean(mu**2, (0, 1))
    assert rate_of(mu) == pytest.approx(divergence(best))
    assert divergence(best) < min(divergence(0.9 * best), divergence(1.1 * best))


def test_the_rate_is_exact_for_gaussians_and_above_the_truth_for_a_coin(rng):
    mu = rng.normal(0, [1, 2], (2000, 2))
    assert rate_of(mu) == pytest.approx(math.log(2 * 5) / 2, abs=0.08)
    assert rate_of(5 * np.sign(mu[:, :1])) > math.log(2)


@pytest.mark.parametrize("weight", [0.2, 0.6, 0.9])
def test_a_gaussian_code_lands_on_the_information_curve_where_its_weight_says(weight):
    found, _, _ = gaussian["compress"](gaussian["VARIATIONAL"], weight)
    rates = np.linspace(0, 3, 3001)  # the best one by brute force, with ρ² = 0.81
    curve = -np.log(1 - 0.81 * (1 - np.exp(-2 * rates))) / 2
    best = np.argmax(curve - weight * rates)
    assert found == pytest.approx({"claimed": rates[best], "about_y": curve[best]}, abs=0.05)
    assert gaussian["best_rate"](weight) == pytest.approx(rates[best], abs=0.001)
    assert gaussian["most_about_y"](rates) == pytest.approx(curve)


@pytest.mark.parametrize("hindsight", [True, False])
def test_the_gradient_of_the_loss(hindsight, rng):
    method = trained("iborm-vib", hindsight=hindsight, **SMALL)
    batch = method.replay.sample(rng, 16)
    noise, y = method.reader.noise((16, 2, 8)), batch["reward"]
    method.reader.noise = lambda shape: noise

    def terms(params):
        return method.loss(params, batch, method.encode(params, batch["next_behaviour"]), y)

    found, grads = differentiate(terms, method.params)
    assert_matches_finite_differences(lambda params: terms(params)["loss"], method.params, grads)
    parts = found["cross_entropy"] + 0.3 * found["td_loss"] + 0.1 * found["rate"]
    assert found["loss"] == pytest.approx(parts)

    method.reader.noise = np.zeros
    quiet = terms(method.params)  # only the classifier meets the noise
    assert quiet["td_loss"] == found["td_loss"]
    assert quiet["cross_entropy"] != pytest.approx(found["cross_entropy"])


def test_a_heavier_weight_buys_a_lower_logged_rate(tmp_path):
    def rate(weight):
        settings = SMALL | {"episodes": 200, "lambda2": weight}
        run = tinyiborm.train("iborm-vib", tmp_path / str(weight), **settings)
        return Run.open(run).metrics()["rate"][-1]

    assert 0 <= rate(10.0) < rate(0.01) / 10


def test_it_trains_alone_and_refuses_the_settings_of_mine(tmp_path):
    pytest.importorskip("gymnasium")
    alone = trained("iborm-vib", env="CartPole-v1", steps=300, warmup=50)
    assert alone.optimizer.steps and "rate" not in alone.losses
    assert "--lambda3" in refused("train", "--algo", "iborm-vib", "--lambda3", 1, "--out", tmp_path)
