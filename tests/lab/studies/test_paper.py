import pytest

from tinyiborm.lab.runs import Run
from tinyiborm.lab.studies import paper
from tinyiborm.lab.sweeps.grid import grid


@pytest.mark.parametrize(
    "last, episodes, area", [(10_000, 660, 0.95), (600, 10_000, 0.01), (0, 10_000, 0)]
)
def test_speed_and_area_include_runs_that_ended_early(last, episodes, area, tmp_path):
    """The run wins from episode 500 on, so 80% of a window of 200 is reached 160 later."""
    Run(tmp_path, "iborm", grid()[0].plan.settings).write_config()
    rows = "".join(f"{n},{int(n > 500)}\n" for n in range(20, last + 1, 20))
    (tmp_path / "metrics.csv").write_text("episodes,success\n" * bool(last) + rows)
    assert paper.speed(tmp_path) == pytest.approx(
        {"episodes_to_80": episodes, "success_area": area}
    )


@pytest.mark.parametrize(
    "later, noise, word",
    [(1000, 100, "holds"), (100, 1000, "can't tell"), (100, 20, "doesn't hold")],
)
def test_a_verdict_follows_from_its_scores(later, noise, word):
    """A lead is worth having from 300 episodes, and the interval's half-width is 0.48 × noise."""
    arms = {
        "iborm": [{"seed": s, "episodes_to_80": 3000} for s in range(20)],
        "rival": [
            {"seed": s, "episodes_to_80": 3000 + later + noise * (-1) ** s} for s in range(20)
        ],
    }
    assert paper.verdict(arms, "rival", "episodes_to_80") == word
