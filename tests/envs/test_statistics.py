import numpy as np
import pytest

from tests.shared.readings import Table, shown
from tinyiborm.envs.normalisation import Normalised
from tinyiborm.envs.statistics import Statistics


@pytest.mark.parametrize("size, flag", [(1000, 1), (0.001, 1), (1000, 1000), (0.001, 0.001)])
def test_a_flag_that_random_play_never_raised_is_visible_and_bounded(size, flag):
    lowered, raised = shown([[[-size, 0]], [[size, 0]]], later=[[[0, 0]], [[0, flag]]])[:, 0, 1]
    assert (lowered, raised) == (0, 1)


def test_outliers_keep_their_order_and_sign():
    far = shown([[[-1]], [[1]]], later=[[[-1e6]], [[4]], [[100]], [[110]]])[:, 0, 0]
    expected = [-5 - np.log(1e6 - 4), 4, 5 + np.log(96), 5 + np.log(106)]
    np.testing.assert_allclose(far, expected, atol=0.02)


def fed(batches):
    everyone = np.ones(batches[0].shape[:2], bool)
    statistics = Statistics.of(batches[0], everyone)
    for batch in batches[1:]:
        statistics.add(statistics.standardised(batch), everyone)
        statistics.update()
    return statistics


def test_each_agent_gets_the_mean_and_deviation_of_all_its_readings(rng):
    centres = np.array([[0, 1.7e9], [-40, 3]])[:, None]
    batches = [centres + 0.1 * step + rng.uniform(-1, 1, (500, 2, 3, 2)) for step in range(20)]
    statistics, readings = fed(batches), np.concatenate(batches)
    np.testing.assert_allclose(statistics.mean, readings.mean((0, 2)), rtol=0, atol=1e-3)
    np.testing.assert_allclose(statistics.std, readings.std((0, 2)), rtol=1e-3)


@pytest.mark.parametrize("wild", [-9999, 1e7])
def test_a_rare_outlier_does_not_change_a_features_scale(wild, rng):
    batches = rng.normal(size=(30, 1000, 1, 1, 1))
    batches[rng.random(batches.shape) < 0.02] = wild
    assert 1 < fed(batches).std.item() < 1.5


def test_agents_with_separate_statistics_can_still_be_told_apart():
    gaps = np.ptp(shown([[[0], [0]], [[1e4], [1e-3]]])[:, :, 0], axis=0)
    assert gaps == pytest.approx([2, 2], abs=0.01)
    first, second = shown([[[-1], [99]], [[1], [101]]])[:, :, 0].T
    assert second - first == pytest.approx([2, 2], abs=0.01)
    assert shown([[[1, 0], [0, 1]]])[0].tolist() == [[1, -1], [-1, 1]]  # So do their numbers.


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_feature_that_starts_late_for_one_agent_ignores_the_other_agents_units(unit):
    rows, later = [[[-1], [3]], [[1], [3]]], [[[0], [3]], [[0], [3 + unit]]]
    resting, moved = shown(rows, later)[:, 1, 0]
    assert resting == shown(rows)[0, 1, 0] and moved - resting == pytest.approx(1)


def test_only_training_updates_a_new_feature_and_checkpoints_and_workers_keep_it():
    first, parent, restored = (Normalised(Table([[[3]]])) for _ in range(3))
    for task in (first, parent):
        task.measure()
    first.start_learning()
    for task in (first, parent, restored):
        task.inner.rows = [[[3.001]]]
        task.reset(None, 1)
    assert parent.observe().own == 0 and first.observe().own == pytest.approx(1)
    parent.merge_state(first.saved_state())
    restored.restore(first.saved_state())
    assert parent.observe().own == restored.observe().own == first.observe().own


def test_a_workers_readings_merge_correctly_after_the_parents_statistics_have_changed(rng):
    first, second, third = (k + rng.uniform(-2, 2, (300, 2, 1, 3)) for k in range(3))
    parent, worker = fed([first, second]), fed([first])
    worker.add(worker.standardised(third), None)
    parent.merge(worker)
    parent.update()
    np.testing.assert_allclose(parent.table, fed([first, second, third]).table, atol=1e-5)
