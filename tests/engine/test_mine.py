import numpy as np
import pytest
from conftest import assert_matches_finite_differences

from tinyiborm.engine.mine import Mine, negatives_order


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
