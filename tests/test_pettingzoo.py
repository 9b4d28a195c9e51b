import numpy as np
import pytest

import tinyiborm

checks = pytest.importorskip("pettingzoo.test")


def test_it_passes_pettingzoos_own_checks():
    checks.parallel_api_test(tinyiborm.pettingzoo.parallel_env(agents=3), num_cycles=100)
    checks.parallel_seed_test(tinyiborm.pettingzoo.parallel_env)


def episode(env, choose):
    history = [env.reset(seed=5)]
    while env.agents:
        picks = {agent: choose(number, len(history)) for number, agent in enumerate(env.agents)}
        history.append(env.step(picks))
        assert all(seen in env.observation_space(agent) for agent, seen in history[-1][0].items())
    return history


@pytest.mark.parametrize(
    "choose, outcome",
    [
        (lambda me, t: me, "success"),
        (lambda me, t: 0, "collision"),
        (lambda me, t: (me + t) % 3, "timeout"),
    ],
)
def test_endings_are_told_apart_and_a_seed_repeats_them(choose, outcome):
    env = tinyiborm.pettingzoo.parallel_env(render_mode="rgb_array")
    history = episode(env, choose)
    _, _, terminated, truncated, info = history[-1]
    assert info["agent_0"]["outcome"] == outcome
    assert (terminated["agent_0"], truncated["agent_0"]) == (
        outcome != "timeout",
        outcome == "timeout",
    )
    np.testing.assert_equal(episode(env, choose), history)
    picture = env.render()
    assert picture.shape == (460, 420, 3) and picture.dtype == np.uint8 and picture.std() > 0


def test_a_bad_action_is_named():
    env = tinyiborm.pettingzoo.parallel_env(agents=2)
    env.reset()
    with pytest.raises(tinyiborm.UserError, match="agent_1"):
        env.step({"agent_0": 0, "agent_1": -1})
