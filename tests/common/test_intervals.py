import pytest

from tinyiborm.common.intervals import mean_interval, t_quantile, wilson_interval


def test_intervals_match_printed_tables():
    assert [t_quantile(n) for n in (1, 2, 4, 30)] == pytest.approx(
        [12.706, 4.303, 2.776, 2.042], abs=2e-3
    )
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2.484), abs=1e-3)
    assert wilson_interval(81, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)
