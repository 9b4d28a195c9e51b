import numpy as np
import pytest

from tinyiborm.methods.actor_critic.ppo_additions import EntropyFloor, ValueScale

pytest.importorskip("pettingzoo")


def test_normalised_value_targets_track_the_returns(rng):
    scale, returns = ValueScale(True, preserves=False), rng.normal(300, 20, 1000)
    scale.targets(rng.normal(size=1000), critic := np.zeros(1))
    for _ in range(30):
        targets = scale.targets(returns, critic)
    assert (targets.mean(), targets.std()) == pytest.approx((0, 1), abs=0.01)
    np.testing.assert_allclose(scale.values(targets), returns)
    assert (ValueScale(False, preserves=False).targets(returns, critic) == returns).all()
    assert not critic.any()


def test_a_new_mean_of_the_returns_preserves_the_critics_values():
    scale, critic = ValueScale(True, preserves=True), np.array([0.5, 0.3])
    scale.mean, scale.variance, scale.updates = 7.0, 4.0, 9
    scale.targets(np.full(3, 7 + 2 / 0.6), critic)  # The standard deviation stays 2.
    assert scale.mean > 8 and scale.variance == pytest.approx(4)
    assert scale.values(critic[-1]) == pytest.approx(7 + 2 * 0.3) and critic[0] == 0.5


def test_the_entropy_bonus_grows_only_while_the_entropy_is_too_low():
    floor, boosts = EntropyFloor(0.4), []
    for entropy in 0.2 * np.log(3) + np.array([0.01, -0.01, -0.01, 0.01]):
        floor.adjust(entropy, choices=3, progress=0.5)
        boosts.append(floor.boost)
    assert boosts == pytest.approx([1, 1.2, 1.44, 1.2])
