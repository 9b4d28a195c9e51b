import pytest

from tinyiborm.common.files import write_csv
from tinyiborm.lab.sweeps.tables import cell, difference, table


@pytest.mark.parametrize(
    "values, measure, text",
    [
        ([], "success_rate", "–"),
        ([0.5], "success_rate", "50.0"),
        ([0.959, 0, 0.004], "success_rate", "32.1 (0.0 to 95.9)"),
        ([1, 1, 0.99, 0.97], "team_return", "0.990 (0.970 to 1.000)"),
        ([0.003, 0.005], "team_return", "0.00400 (0.00300 to 0.00500)"),
        ([-0.001, -2], "team_return", "-1.00 (-2.00 to 0.00)"),
        ([0, 0], "team_return", "0.000 (0.000 to 0.000)"),
        ([7000, 9000, 10000, 10000], "episodes_to_80", "9000 (7000 to 10000)"),
    ],
)
def test_a_cell_is_formatted_from_its_scores(values, measure, text):
    assert cell(values, measure) == text


def test_a_difference_is_paired_by_seed_and_has_a_t_interval():
    theirs = {5: 0.9, 4: 0.1, 3: 0.2, 2: 0.3, 1: 0.4, 0: 0.5}
    ours = {seed: theirs[seed] + (seed - 1) / 100 for seed in range(5)}
    assert difference(ours, theirs, "success_rate") == "+1.0 ± 2.0"  # 2.776 √(2.5 / 5)
    assert difference({0: 0.4}, theirs, "success_rate") == "-10.0"
    assert difference({9: 0.4}, theirs, "success_rate") == "–"


def test_users_text_stays_text(tmp_path):
    assert table(["h"], [["a|<b>\n*c*"]]).splitlines()[2] == r"| a\|\<b\> \*c\* |"
    write_csv(tmp_path / "t.csv", [{"env": "=1+1", "=2+2": -2.5}])
    assert (tmp_path / "t.csv").read_text() == "env,'=2+2\n'=1+1,-2.5\n"
