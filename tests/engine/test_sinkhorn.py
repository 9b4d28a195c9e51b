import numpy as np

from tinyiborm.engine import ops
from tinyiborm.engine.sinkhorn import balance, round_to_matching


def test_rounding_takes_the_largest_entry_first_and_breaks_near_ties_by_number(rng):
    table = np.array([[[5.0, 4, 0], [9, 1, 0], [8, 7, 2]]])
    assert round_to_matching(table).tolist() == [[2, 0, 1]]
    assert (round_to_matching(rng.normal(0, 1e-4, (20, 6, 6))) == np.arange(6)).all()


def test_sinkhorn_balances_the_columns_even_of_sharp_logits(rng):
    logits = 10 * rng.normal(size=(20, 6, 6)).astype(np.float32)
    np.testing.assert_allclose(ops.softmax(balance(logits, 300, 5)).sum(1), 1, atol=0.02)
