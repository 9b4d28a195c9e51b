import numpy as np
import pytest

from tinyiborm.plots import comparisons
from tinyiborm.sweeps.tables import difference, shown


@pytest.mark.parametrize(
    "values, measure, text",
    [
        ([], "success_rate", "–"),
        ([0.5], "success_rate", "50.0"),
        ([0.959, 0, 0.004], "success_rate", "32.1 (0.0, 0.4, 95.9)"),
        ([1.0] * 5, "success_rate", "100.0 (all 5)"),
        ([0.91, 0.92, 0.93, 0.94, 0.95], "success_rate", "93.0 ± 2.0"),  # 2.776 √(2.5 / 5)
        ([1, 1, 1, 1, 0.99], "success_rate", "99.8 (99.0 to 100.0)"),
        ([0, 0.02, 0.9, 0.92, 0.94], "success_rate", "55.6 (2 near 1.0, 3 near 92.0)"),
        ([0] * 4 + [0.9] * 16, "success_rate", "72.0 ± 17.3 (4 near 0.0, 16 near 90.0)"),
        ([1.0, 1.0, 1.01, 1.07], "steps_over_optimal", "1.02 (1.00 to 1.07)"),
        ([1, 1, 0.99, 0.97], "team_return", "0.99 (0.97 to 1.00)"),
        ([7000, 9000, 10000, 10000], "episodes_to_80", "9000 (7000 to 10000)"),
    ],
)
def test_a_cell(values, measure, text):
    assert shown(values, measure) == text


def test_a_difference_has_a_range_of_its_own():
    ours, theirs = dict(enumerate([0.5, 0.51, 0.52, 0.53, 0.54])), dict.fromkeys(range(6), 0.51)
    assert difference(ours, theirs, "success_rate") == "1.0 ± 2.0"
    ours, theirs = dict(enumerate([1, 1, 1, 0.9])), dict.fromkeys(range(4), 0.0)
    assert difference(ours, theirs, "success_rate") == "97.5 (90.0 to 100.0)"


@pytest.mark.parametrize(
    "measure, low, high, unit",
    [("success_rate", 0, 1, 100), ("episodes_to_80", 200, 10_000, 1), ("team_return", 0, 1, 1)],
)
def test_no_printed_interval_leaves_the_range(measure, low, high, unit, rng):
    printed = 0
    for _ in range(400):
        shares = rng.beta(*10 ** rng.uniform(-1.5, 2, 2), size=(2, rng.integers(2, 12)))
        ours, theirs = (dict(enumerate(row)) for row in (low + (high - low) * shares).tolist())
        for text, least, most in [
            (shown(list(ours.values()), measure), low, high),
            (difference(ours, theirs, measure), low - high, high - low),
        ]:
            if "±" in text:
                mean, half = map(float, text.split()[:3:2])
                assert unit * least - 1e-6 <= mean - half and mean + half <= unit * most + 1e-6
                printed += 1
    assert printed > 200


def test_no_drawn_interval_leaves_the_range(monkeypatch):
    figures = []
    monkeypatch.setattr(comparisons, "save", lambda figure, _: figures.append(figure))
    seeds = {"few": [0, 0, 0.96], "split": [0, 1, 1, 1], "fine": [0.91, 0.92, 0.93, 0.94, 0.95]}
    comparisons.plot_seeds({"success": seeds}, None, {"success": (0, 1)})
    bars = [line.get_xdata() for line in figures[0].axes[0].lines if line.get_marker() == "|"]
    np.testing.assert_allclose(bars, [[0.9104, 0.9496]], atol=1e-4)
