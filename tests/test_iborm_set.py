import re

import numpy as np
import pytest
from conftest import ROOT, assert_matches_finite_differences, build, navigation_scores, trained

from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.ops import one_hot
from tinyiborm.envs.navigation import Navigation
from tinyiborm.methods.iborm_set import UNITS


@pytest.fixture(scope="module")
def method():
    return trained("iborm-set", episodes=1200, agents=7)


@pytest.fixture
def task(rng):
    task = Navigation(6)
    task.reset(rng, 8)
    task.step(rng.integers(6, size=(8, 6)))
    return task


def test_it_fails_untrained_and_one_model_serves_larger_teams(method):
    assert navigation_scores(build("iborm-set"), 30, agents=7)["success_rate"] < 0.1
    scores = navigation_scores(method, 60, agents=10)
    assert scores["success_rate"] > 0.95 and scores["steps_over_optimal"] < 1.5


def test_permuting_agents_or_targets_only_permutes_the_picks(method, task, rng):
    pairs, agents, targets = task.observe_pairs() / UNITS, rng.permutation(6), rng.permutation(6)
    picks = method.preferences(pairs, 60).argmax(-1)
    shuffled = method.preferences(pairs[:, agents][:, :, targets], 60).argmax(-1)
    np.testing.assert_array_equal(targets[shuffled], picks[:, agents])


def test_each_agent_reaches_its_pick_from_its_own_observations(method, task):
    earlier = task.observe()
    task.step(method.policy(task))
    later, picks = task.observe(), method.policy(task)
    for agent in range(6):  # rebuild the world in this agent's frame, with itself listed first
        seen = 15 * later.behaviour[:, agent].astype(float)
        targets = seen[:, 0, :12].reshape(8, 6, 2)
        where_i_was = targets[:, :1] - 15 * earlier.own[:, agent, None, :2]
        mine = Navigation(6)
        mine.load(np.stack([np.hstack([0 * where_i_was, seen[..., 12:14]]), targets], 1), task.rng)
        mine.before = np.hstack([where_i_was, seen[..., 14:]])
        np.testing.assert_array_equal(method.policy(mine)[:, 0], picks[:, agent])


def test_gradients_match_finite_differences(task):
    method = trained("iborm-set", episodes=32, agents=4, lambda2=1.0)
    pairs, picks = task.observe_pairs() / UNITS, one_hot(task.picks, 6)
    advantages = method.advantages(method.preferences(pairs, 8), pairs)
    method.advantages = lambda *_: advantages

    def loss(params):
        return method.loss(params, pairs, method.encode(params, pairs), picks)

    _, grads = differentiate(loss, method.params)
    assert_matches_finite_differences(lambda p: loss(p)["loss"], method.params, grads)


def test_no_method_touches_the_solver_or_a_scripted_policy():
    for path in (ROOT / "tinyiborm" / "methods").glob("*.py"):
        forbidden = r"envs\.scripted|assignment|perfect_moves|\.hidden\b"
        assert not re.search(forbidden, path.read_text("utf-8")), path
