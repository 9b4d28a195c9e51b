"""What the figures show, read from their axes."""

import numpy as np
import pytest

import tinyiborm
from tinyiborm.experiments.runs import Run
from tinyiborm.plots import comparisons, curves

RISING, WAVY = np.arange(10.0), np.sin(np.arange(10.0))


def plant(folder, algo="dqn", settings=None, **columns):
    folder.mkdir(parents=True)
    Run(folder, algo, settings or {}).write_config()
    table = {"steps": np.arange(1, 11)} | columns | {"seconds": RISING**2}
    rows = (",".join(map(str, row)).replace("nan", "") for row in zip(*table.values(), strict=True))
    (folder / "metrics.csv").write_text("\n".join([",".join(table), *rows, ""]))
    return folder


@pytest.fixture
def drawn(monkeypatch):
    figures = []
    for module in (curves, comparisons):
        monkeypatch.setattr(module, "save", lambda figure, _: figures.append(figure))

    def draw(*arguments, function=tinyiborm.plot, **options):
        function(*arguments, None, **options)
        return figures[-1]

    return draw


def titles(figure):
    return [axis.get_title() for axis in figure.axes]


def test_one_agents_figure_has_no_repeated_or_constant_panel(tmp_path, drawn):
    cut_short = np.append(RISING[:-1], np.nan)
    columns = {"mean_return": -cut_short, "worst_return": -cut_short, "mean_steps": cut_short + 1}
    empty = np.full(10, np.nan)
    figure = drawn(plant(tmp_path / "a", success=0 * RISING, **columns, td_loss=WAVY, never=empty))
    assert titles(figure) == ["Episode return", "TD loss"]
    assert figure.get_suptitle() == "Constant, and so not drawn: success = 0."
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), -RISING[:-1])
    assert not drawn(plant(tmp_path / "b", success=0 * RISING)).axes


def test_a_teams_figure_says_what_is_averaged_and_what_is_estimated(tmp_path, drawn):
    run = plant(tmp_path / "a", mean_return=RISING, worst_return=WAVY, mi_action=WAVY**2)
    mean, worst, information = titles(drawn(run))
    assert "mean over agents" in mean and "worst-off" in worst
    assert "I(z; action) given the teammate's slot" in information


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


@pytest.mark.parametrize("alike", [True, False])
def test_a_legend_hides_no_curve_and_stays_in_the_picture(alike, drawn):
    def bands(word):
        return {f"{word} with a long name {n}": (RISING, WAVY[None] * n) for n in range(4)}

    panels = {"left": bands("one"), "right": bands("one" if alike else "two")}
    figure = drawn(panels, function=comparisons.plot_bands, columns=2)
    figure.draw_without_rendering()
    legends = figure.legends or [axis.get_legend() for axis in figure.axes]
    for box in (legend.get_window_extent() for legend in legends):
        assert not any(box.overlaps(axis.bbox) for axis in figure.axes)
        assert figure.bbox.count_contains(box.corners()) == 4
