import numpy as np
import pytest
from conftest import build, needs_extras

from tests.shared.by_hand import Countdown, make_constant, two_transitions
from tests.shared.control import Regulator
from tinyiborm.methods.actor_critic import d4pg
from tinyiborm.methods.actor_critic.d4pg import D4pgConfig
from tinyiborm.methods.actor_critic.workers import Job


@needs_extras
def test_a_d4pg_actor_bootstraps_from_the_last_state_at_a_time_limit():
    actor = d4pg.Worker(
        D4pgConfig(side_by_side=1, n_step=2, gamma=0.5, reward_scale=1.0), Regulator()
    )
    (rows,) = actor((Job(0, 0, {}), actor.params["actor"])).results
    rewards = -(rows["own"] ** 2 + rows["action"] ** 2)[:, 0]
    np.testing.assert_allclose(rows["reward"], rewards + 0.5 * np.append(rewards[1:], 0), 1e-6)
    assert rows["discount"].tolist() == [0.25, 0.25, 0.5]
    end = rows["own"][2] + rows["action"][2]
    np.testing.assert_allclose(rows["next_own"], [rows["own"][2], end, end], atol=1e-6)


def test_d4pg_weights_each_error_and_replays_larger_errors_more_often():
    method = build("d4pg", Countdown(continuous=True), critic="scalar", priority=0.5)
    make_constant(method.critic, method.params["critic"], 1)
    make_constant(method.critic, method.target["critic"], 2)
    batch = two_transitions()  # So the TD errors are 4 and -16.
    batch |= {"slot": method.replay.add(**batch), "weight": np.float32([1.5, 0.5])}
    assert method.update(batch)["critic_loss"] == (1.5 * 4**2 + 0.5 * 16**2) / 2
    assert method.replay.priorities.flat[:2] == pytest.approx([2, 4], abs=0.01)
