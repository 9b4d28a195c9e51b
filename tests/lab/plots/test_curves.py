import numpy as np
import pytest

import tinyiborm
from tests.shared.curves import RISING, WAVY, plant
from tinyiborm.lab.plots import comparisons, curves


@pytest.fixture
def drawn(monkeypatch):
    monkeypatch.setattr(curves, "picture", lambda figure, _: figure)
    return tinyiborm.plot


def titles(figure):
    return [axis.get_title() for axis in figure.axes]


def test_test_curves_come_first_and_training_curves_are_labelled(tmp_path, drawn):
    now_and_then = np.where(RISING % 3, np.nan, RISING)
    columns = {
        "team_return": RISING,
        "mean_return": RISING,
        "td_loss": WAVY,
        "never": RISING + np.nan,
    }
    figure = drawn(run := plant(tmp_path / "a", **columns, test_team_return=now_and_then))
    assert titles(figure) == ["Team return in tests", "Team return in training"]
    assert titles(drawn(run, all_metrics=True)) == [*titles(figure), "TD loss"]
    assert titles(drawn(plant(tmp_path / "b", td_loss=WAVY))) == ["TD loss"]
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[1, 0], [4, 3], [7, 6], [10, 9]]


def test_a_sweeps_curves_have_the_unit_of_its_table(tmp_path, drawn):
    plant(tmp_path / "a", team_return=WAVY, worst_return=WAVY, test_team_return=2 * RISING)
    assert titles(drawn(tmp_path)) == ["Team return in tests", "Team return in training"]


def test_runs_with_one_name_get_a_line_each(tmp_path, drawn):
    runs = [plant(tmp_path / name / "run", success=RISING / n) for n, name in enumerate("ab", 10)]
    assert len(drawn([*runs, runs[0]]).axes[0].lines) == 2


def test_a_sweeps_arms_are_bands_over_their_seeds(tmp_path, drawn):
    for agents, caution, seed in np.ndindex(2, 2, 3):
        settings = {"agents": 3 + agents, "replay_size": agents, "caution": caution, "seed": seed}
        success = RISING * (1 + seed) + 100 * caution + 1000 * agents
        plant(tmp_path / f"{agents}{caution}{seed}", "mine:X", settings, success=success)
    figure = drawn(tmp_path)
    assert titles(figure) == [f"agents={n}\nSuccess rate in training" for n in (3, 4)]
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels == ["mine:X caution=0", "mine:X caution=1"]
    np.testing.assert_allclose(figure.axes[1].lines[1].get_ydata(), 2 * RISING + 1100)
    x, y = figure.axes[1].collections[1].get_paths()[0].vertices.T
    assert set(y[x == 10]) == {1109, 1127}


def test_a_legend_hides_no_curve_and_stays_in_the_picture():
    bands = {f"an arm with a long name {n}": (RISING, WAVY[None] * n) for n in range(4)}
    figure = comparisons.plot_bands({("left", "steps"): bands, ("right", "steps"): bands}, 2)
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert not any(box.overlaps(axis.bbox) for axis in figure.axes)
    assert figure.bbox.count_contains(box.corners()) == 4


def test_only_and_label_select_and_rename_the_curves(tmp_path, drawn):
    for algo, rate in (("mine:X", 1), ("mine:X", 2), ("dqn", 1)):
        plant(tmp_path / f"{algo[0]}{rate}", algo, {"rate": rate}, success=RISING, td_loss=WAVY)
    figure = drawn(tmp_path, only="td_loss", label=["mine:X rate=2=λ=2", "mine:X=Ours", "dqn=$"])
    assert titles(figure) == ["TD loss"]
    assert [text.get_text() for text in figure.legends[0].texts] == [
        r"\$ rate=1",
        "Ours rate=1",
        "λ=2",
    ]
    (text,) = drawn(tmp_path / "d1", label={"d1": "IQL"}).legends[0].texts
    assert text.get_text() == "IQL"
    for wrong, cause in [
        ({"only": "loss"}, "takes success, td_loss"),
        ({"label": "ppo=PPO"}, "labels: dqn rate=1; mine:X rate=1"),
        ({"label": "dqn"}, "OLD=NEW"),
        ({"label": ["dqn rate=1=A", "mine:X rate=1=A"]}, "two lines one name"),
    ]:
        with pytest.raises(tinyiborm.UserError, match=cause):
            drawn(tmp_path, **wrong)


def test_one_runs_tests_have_their_intervals(tmp_path, drawn):
    ones = np.ones(10)
    tests = {"test_team_return": ones, "test_team_return_deviation": 2 * ones}
    run = plant(tmp_path / "a", **tests, test_success=ones / 2, test_episodes=16 * ones)
    bands = [axis.collections[0].get_paths()[0].vertices[:, 1] for axis in drawn(run).axes]
    ends = [[band.min(), band.max()] for band in bands]
    np.testing.assert_allclose(ends, [[0.280, 0.720], [1 - 2.131 / 2, 1 + 2.131 / 2]], atol=1e-3)


def test_a_band_covers_the_noise_of_tests_also_where_seeds_happen_to_agree(tmp_path, drawn):
    ones = np.ones(10)
    tests = {"test_team_return": ones, "test_team_return_deviation": 2 * ones}
    for seed in range(4):
        plant(tmp_path / str(seed), settings={"seed": seed}, **tests, test_episodes=16 * ones)
    band = drawn(tmp_path).axes[0].collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose([band.min(), band.max()], [1 - 2.131 / 4, 1 + 2.131 / 4], atol=1e-3)
