import math
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT, assert_matches_finite_differences, build

from tinyiborm.engine.autodiff import differentiate
from tinyiborm.envs.protocol import Rollout, stack
from tinyiborm.methods.readers import BottleneckReader, VariationalReader, rate_of

gaussian = runpy.run_path(ROOT / "benchmarks" / "information_curve.py")


def test_ppo_observes_the_mean_of_its_readers_past_outputs(rng):
    task, seen = build("ppo", env="levers", reads="raw").task, []
    task.reset(rng, 2)
    assert not task.observe().own[..., 1:].any()
    for _ in range(3):
        task.step(np.zeros((2, 1), int))
        seen.append(task.observe().behaviour[:, :, 0])
    np.testing.assert_allclose(task.observe().own[..., 1:], np.mean(seen, 0), atol=1e-6)


def ppo_batch(method):
    method.task.reset(method.rng, 3)
    return method.estimate(stack(list(method.collect(Rollout(method.task, 3)))))


@pytest.mark.parametrize("reads, reaches", [("code", True), ("belief", False)])
def test_rewards_train_the_encoder_of_a_code_and_not_that_of_a_belief(reads, reaches):
    encoders = []
    for weight in (0, 100):
        method = build("ppo", env="levers", reads=reads, lambda1=weight)
        batch = ppo_batch(method)
        _, grads = differentiate(lambda p: method.loss(p, batch), method.params)  # noqa: B023
        encoders.append(grads["encoder"])
    assert (encoders[0] != encoders[1]).any() == reaches and encoders[0].any()


def test_ppos_code_follows_equation_8():
    method = build("ppo", env="levers", reads="code", lambda1=2, lambda2=3, lambda3=5, entropy=0)
    batch, method.reader.fit = ppo_batch(method), lambda *_: None
    terms, grads = differentiate(lambda params: method.loss(params, batch), method.params)
    weights = {"cross_entropy": 1, "policy_loss": 2, "value_loss": 2}
    weights |= {"mi_observation": 3, "mi_action": -5}
    assert terms["loss"] == pytest.approx(sum(w * terms[name] for name, w in weights.items()))
    assert_matches_finite_differences(lambda p: method.loss(p, batch)["loss"], method.params, grads)


def test_ppo_reads_behaviour_by_default_on_a_users_task_and_not_on_an_environment():
    pytest.importorskip("pettingzoo")
    shown = [build("ppo", env=f"toys:{name}").shown for name in ("Cue", "Relay", "Echo")]
    assert shown == ["raw behaviour", "nothing", "nothing"]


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
def test_a_gaussian_code_reaches_the_point_on_the_information_curve_that_its_weight_predicts(
    weight,
):
    found, _, _ = gaussian["compress"](gaussian["VARIATIONAL"], weight)
    rates = np.linspace(0, 3, 3001)  # the best one by brute force, with ρ² = 0.81
    curve = -np.log(1 - 0.81 * (1 - np.exp(-2 * rates))) / 2
    best = np.argmax(curve - weight * rates)
    assert found == pytest.approx({"claimed": rates[best], "about_y": curve[best]}, abs=0.05)
    assert gaussian["best_rate"](weight) == pytest.approx(rates[best], abs=0.001)
    assert gaussian["most_about_y"](rates) == pytest.approx(curve)


def four_actions(rng):
    """A batch of 256 one-hot actions."""
    return np.eye(4, dtype=np.float32)[rng.integers(4, size=256)]


def test_fitting_raises_both_bounds_toward_the_information_in_a_copy(rng):
    config = SimpleNamespace(code_size=4, lambda2=1, lambda3=1, mine_learning_rate=0.01)
    reader = BottleneckReader(config, 4, 4, rng)
    reader.measure(reader.make_estimator)
    for _ in range(200):
        actions = four_actions(rng)
        reader.fit(-actions, actions, z=actions)
    actions = four_actions(rng)
    exact = {"mi_observation": math.log(4), "mi_action": math.log(4)}
    assert reader.information(-actions, actions, z=actions) == pytest.approx(exact, abs=0.3)


def test_the_variational_loss_adds_the_weighted_rate(rng):
    reader = VariationalReader(SimpleNamespace(code_size=2, lambda1=2, lambda2=3), 4, 4, rng)
    actions, z = four_actions(rng), np.full((256, 2), [1, 3], np.float32)
    terms = reader.loss(reader.init(), actions, actions, z, rl_loss=5)
    rate = (math.log(1 + 1**2) + math.log(1 + 3**2)) / 2
    assert terms["rate"] == pytest.approx(rate)
    assert terms["loss"] == pytest.approx(terms["cross_entropy"] + 2 * 5 + 3 * rate)
