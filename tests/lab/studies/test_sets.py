import numpy as np

from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.partners import Partner
from tinyiborm.lab.studies import sets


def test_the_study_scores_a_player_whose_results_are_known(monkeypatch):
    """With two agents, always swapping targets takes a known time from the planted start."""
    layout = np.array([[[0, 0], [6, 0]], [[0, 8], [6, 8]]], float)  # 8 m straight, 10 m across
    monkeypatch.setattr(sets, "awkward_layouts", lambda _, tasks, *__: np.array([layout] * tasks))
    monkeypatch.setattr(sets, "SIZES", ())
    monkeypatch.setattr(sets, "AWKWARD_SIZES", (2,))
    swaps = Partner("", lambda task: 1 - task.learners).as_player(Navigation(2))
    scores = sets.main_scores(swaps, 8)
    assert (scores["row_success_rate"], scores["row_steps_over_optimal"]) == (1, 10 / 8)
    swaps.script = lambda task: 0 * task.learners
    scores = sets.main_scores(swaps, 8)
    assert (scores["row_success_rate"], scores["row_steps_over_optimal"]) == (0, None)
