import numpy as np
from conftest import build, needs_extras

from tests.shared.by_hand import Countdown, rollout_of
from tinyiborm.envs.protocol import stack


@needs_extras
def test_restarted_episodes_have_their_own_trajectories_histories_limits_and_scores():
    from tests.shared.restarts import Fuse, raw_rollout, waits

    method, rollout = raw_rollout(Fuse(), 4, history=2, time_limit=6)
    rollout.keep_restarting(200, method.rng)
    rows = stack(list(rollout.transitions(waits)))
    assert 200 <= len(rows["reward"]) == rollout.steps.sum() <= 200 + 4 * 6
    returns = []
    for trajectory in np.unique(rows["trajectory"]):
        left, older = rows["own"][rows["trajectory"] == trajectory][:, [0, 3]].T
        assert left.tolist() == list(range(int(left[0]), 0, -1))[:6]
        assert older.tolist() == [0, *left[:-1]]
        returns.append(left.sum())
    assert sorted(returns) == sorted(rollout.returns[:, 0])


@needs_extras
def test_restarts_keep_the_accumulated_rewards_of_agents_that_leave():
    import toys

    from tests.shared.restarts import raw_rollout

    method, rollout = raw_rollout(toys.Relay(), 3)
    rollout.keep_restarting(30, method.rng)
    rows = stack(list(rollout.transitions(method.act, team_reward=True)))
    scouts = rows["reward"][rows["agent"] == 0]
    assert sorted(scouts) == sorted(rollout.returns.sum(1)) and len(scouts) == 12


def test_a_rollout_reports_team_mean_and_lowest_returns():
    method = build("dqn", Countdown())
    scores = rollout_of(method, 2).finish(method.policy).scores()
    assert scores == {
        "team_return": 1.5,
        "mean_return": 0.75,
        "worst_return": -1.5,
        "mean_steps": 3,
    }
