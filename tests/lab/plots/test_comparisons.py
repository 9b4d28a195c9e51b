import pytest

from tinyiborm.lab.plots.comparisons import plot_seeds


def test_only_a_difference_is_drawn_with_its_interval():
    score, paired = plot_seeds({"score": {"a": [1, 2, 3]}, "difference": {"a": [1, 2, 3]}}).axes
    (bar,) = paired.collections[0].get_segments()
    assert not score.collections and bar[:, 0] == pytest.approx([-0.484, 4.484], abs=1e-3)
