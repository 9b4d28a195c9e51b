import numpy as np
import pytest

from tinyiborm.methods.actor_critic.ppo_additions import EntropyFloor, ValueScale

pytest.importorskip("pettingzoo")


def test_normalised_value_targets_track_the_returns(rng):
    scale, returns = ValueScale(is_on=True), rng.normal(300, 20, 1000)
    scale.targets(rng.normal(size=1000))
    for _ in range(30):
        targets = scale.targets(returns)
    assert (targets.mean(), targets.std()) == pytest.approx((0, 1), abs=0.01)
    np.testing.assert_allclose(scale.values(targets), returns)
    assert (ValueScale(is_on=False).targets(returns) == returns).all()


def test_the_entropy_bonus_grows_only_while_the_entropy_is_too_low():
    floor, boosts = EntropyFloor(0.4), []
    for entropy in 0.2 * np.log(3) + np.array([0.01, -0.01, -0.01, 0.01]):
        floor.adjust(entropy, choices=3, progress=0.5)
        boosts.append(floor.boost)
    assert boosts == pytest.approx([1, 1.2, 1.44, 1.2])
