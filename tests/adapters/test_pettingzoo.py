import numpy as np
import pytest

import tinyiborm
from tinyiborm.common import EVALUATION
from tinyiborm.envs.protocol import Rollout

checks = pytest.importorskip("pettingzoo.test")


def test_the_environment_passes_pettingzoos_own_checks():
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
def test_termination_and_truncation_are_distinguished_and_repeat_with_a_seed(choose, outcome):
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


def test_state_and_render_work_before_and_after_a_reset():
    env = tinyiborm.pettingzoo.parallel_env(render_mode="rgb_array")
    assert env.render().std() > 0 and env.state() in env.state_space
    seen, _ = env.reset(seed=0)
    agents, targets = env.state().reshape(2, 3, 2)
    np.testing.assert_allclose((targets - agents[1]).ravel(), seen["agent_1"][:6], atol=1e-6)


@pytest.mark.parametrize(
    "algo, options",
    [("iborm", {}), ("smadqn", {}), ("a2c", {}), ("iborm", {"behaviour": "headings"})],
)
def test_policy_plays_the_environment_as_evaluation_plays_the_task(algo, options, tmp_path):
    run = tinyiborm.train(algo, tmp_path, episodes=60, hidden1=16, **options)
    method, act, env = (
        tinyiborm.load(run),
        tinyiborm.policy(run),
        tinyiborm.pettingzoo.parallel_env(),
    )
    method.rng = np.random.default_rng([0, EVALUATION])  # A2C samples, as `policy` will.
    for seed in range(5):
        method.task.reset(np.random.default_rng(seed), 1)
        seen, _ = env.reset(seed=seed)
        act.reset()
        for actions, _ in Rollout(method.task, 1, budget=3).play(method.policy):
            assert list((chosen := act(seen)).values()) == actions[0].tolist()
            seen = env.step(chosen)[0]
    with pytest.raises(tinyiborm.UserError, match="agents=3"):
        act(tinyiborm.pettingzoo.parallel_env(4).reset()[0])
