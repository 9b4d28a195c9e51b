import numpy as np
import pytest
from conftest import needs_extras

from tinyiborm.envs.protocol import by_learner, stack
from tinyiborm.methods.returns import gae, multi_step, n_step, successors


def test_n_step_stops_at_a_termination_and_bootstraps_at_a_time_limit():
    # Two trajectories, interleaved: 1, 2, 4 then the end; 10, 20 then a time limit.
    rewards, discounts = np.array([1.0, 10, 2, 20, 4]), np.array([0.5, 0.5, 0.5, 0.5, 0])
    sums, left, last = n_step(rewards, discounts, np.array([7, 3, 7, 3, 7]), n=2)
    assert sums.tolist() == [2, 20, 4, 20, 4]
    assert left.tolist() == [0.25, 0.25, 0, 0.5, 0]
    assert last.tolist() == [2, 3, 4, 3, 4]
    assert n_step(rewards, discounts, np.array([7, 3, 7, 3, 7]), n=9)[0].tolist() == [
        3,
        20,
        4,
        20,
        4,
    ]


@needs_extras
def test_gae_is_the_weighted_sum_of_a_trajectorys_later_errors(rng):
    trajectories, errors = rng.integers(5, size=200), rng.normal(size=200)
    decays = 0.9 * (rng.random(200) > 0.05)
    expected = np.zeros(200)
    for start in range(200):
        weight = 1.0
        for row in start + np.flatnonzero(trajectories[start:] == trajectories[start]):
            expected[start] += weight * errors[row]
            weight *= decays[row]
    np.testing.assert_allclose(gae(errors, decays, successors(trajectories)), expected)


@needs_extras
@pytest.mark.parametrize("n", [1, 2, 4, 20])
def test_a_transition_of_n_steps_sums_their_rewards_and_stops_at_the_episodes_end(n):
    from tests.shared.restarts import Fuse, raw_rollout, waits

    method, rollout = raw_rollout(Fuse(), 30)
    is_cut = np.array([each.env.is_cut for each in method.task.unwrapped.inner.episodes])
    steps = map(by_learner, multi_step(rollout.joint_transitions(waits), n, gamma=0.5))
    rows = stack(list(steps))
    assert len(rows["reward"]) == rollout.steps.sum()
    for row, (left,) in enumerate(rows["own"].astype(int)):
        taken = min(n, left)
        paid = sum(0.5**k * (left - k) for k in range(taken))
        assert rows["reward"][row] * method.task.reward_unit == pytest.approx(paid)
        assert rows["next_own"][row] == left - taken
        goes_on = taken < left or is_cut[rows["trajectory"][row]]
        assert 0.5 * rows["continues"][row] == 0.5**taken * goes_on
