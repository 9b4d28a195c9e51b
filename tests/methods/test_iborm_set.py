import re
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT, assert_matches_finite_differences, build, navigation_scores, trained

import tinyiborm
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.ops import one_hot
from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.navigation.awkward import STARTS, awkward_layouts
from tinyiborm.envs.navigation.maps import NUDGE, SQUARE, draw_maps
from tinyiborm.envs.navigation.trials import scripted
from tinyiborm.envs.protocol import Observation, Rollout
from tinyiborm.lab.studies import sets
from tinyiborm.methods.iborm_set import UNITS, true_pairs


@pytest.fixture(scope="module")
def method():
    return tinyiborm.load("pretrained:iborm-set")


@pytest.fixture
def task(rng):
    task = Navigation(6)
    task.reset(rng, 8)
    task.step(rng.integers(6, size=(8, 6)))
    return task


def test_training_shortens_the_routes_and_one_model_serves_larger_teams():
    before = navigation_scores(build("iborm-set"), 30, agents=10)
    assert before["success_rate"] < 0.5 or before["steps_over_optimal"] > 1.8
    after = navigation_scores(trained("iborm-set", episodes=1200, agents=7), 60, agents=10)
    assert after["success_rate"] > 0.95 and after["steps_over_optimal"] < 1.15


@pytest.mark.parametrize("agents, tasks", [(3, 1000), (7, 300), (20, 40), (50, 16)])
def test_the_shipped_model_is_no_worse_than_the_sinkhorn_rule(method, agents, tasks):
    ours, rule = (
        sets.score(player, agents, tasks)
        for player in (method, scripted("sinkhorn", Navigation(3)))
    )
    assert ours["success_rate"] >= rule["success_rate"]
    assert ours["steps_over_optimal"] <= rule["steps_over_optimal"]


@pytest.mark.parametrize("start", STARTS)
def test_iborm_set_succeeds_from_crowded_and_symmetric_starts(method, start):
    for agents, tasks in ((2, 20), (7, 40), (20, 5)):
        assert sets.score(method, agents, tasks, start)["success_rate"] == 1


def test_permuting_agents_or_targets_only_permutes_the_picks(method, task, rng):
    pairs, agents, targets = true_pairs(task), rng.permutation(6), rng.permutation(6)
    picks = method.preferences(pairs, 60).argmax(-1)
    shuffled = method.preferences(pairs[:, agents][:, :, targets], 60).argmax(-1)
    np.testing.assert_array_equal(targets[shuffled], picks[:, agents])


@pytest.mark.parametrize("start", STARTS)
def test_agents_that_decide_independently_still_agree(method, start, rng):
    """Each gets its float32 observation and its number, and nothing else of the task."""

    def apart(task):
        picks = []
        for me in range(task.agents):
            seen = Observation(*(part[:, [me]] for part in task.observe()))
            alone = SimpleNamespace(agents=task.agents, view=task.view, observe=lambda s=seen: s)
            alone.learners = np.full((len(seen.own), 1), me)
            picks.append(method.policy(alone))
        np.testing.assert_array_equal(np.hstack(picks), method.policy(task))
        return np.hstack(picks)

    task = Navigation(5)
    task.load(awkward_layouts(rng, 4, 5, start) + 100 * np.pi, rng)
    assert Rollout(task, 4).finish(apart).success.all()


@pytest.mark.parametrize("start", ["point", "tee", "queue"])
def test_the_plain_callable_makes_the_same_picks(method, start, rng):
    act, task = tinyiborm.policy("pretrained:iborm-set"), Navigation(5)

    def through_observations(task):
        rows = np.hstack([part.reshape(5, -1) for part in task.observe()])
        picks = [list(act({f"agent_{me}": row for me, row in enumerate(rows)}).values())]
        np.testing.assert_array_equal(picks, method.policy(task))
        return np.array(picks)

    task.load(awkward_layouts(rng, 1, 5, start), rng)
    assert Rollout(task, 1).finish(through_observations).success.all()


def test_every_agent_reconstructs_the_true_map(task):
    maps, episode = draw_maps(task.observe(), task.learners), np.arange(8)[:, None]
    assert (maps.mine == episode).all() and (maps.last_pick == task.picks).all()
    now, before, targets = maps.points + task.targets[:, :1]
    arrived = (task.positions == task.targets[episode, task.picks]).all(-1, keepdims=True)
    assert arrived.any() and not arrived.all()
    for drawn, true in [
        (targets, task.targets),
        (now[episode, maps.me], task.positions),
        (before[episode, maps.me], np.where(arrived, task.positions, task.before)),
    ]:
        np.testing.assert_allclose(drawn, true, rtol=0, atol=SQUARE / 2 + NUDGE + 1e-5)


def test_a_run_of_format_1_keeps_its_squared_cost_and_its_action_rule(task):
    old = tinyiborm.load(ROOT / "tests" / "format1" / "iborm-set")
    pairs = true_pairs(task)
    scores = old.logits(old.params, pairs, old.reader.encode(old.params, pairs), rounds=60)
    np.testing.assert_array_equal(old.policy(task), scores.argmax(-1))

    # One agent, 10 m from one target and on the other. It takes each half of the time, so the
    # nearer pick is half of 0.03 · 10² above its average, and is credited half of the time.
    old.config.samples, pairs = 100_000, np.array([[[[10, 0, 0], [0, 0, 0]]]]) / UNITS
    credit = old.advantages(np.zeros((1, 1, 2)), pairs, last_picks=np.array([[[1, 0]]]))
    np.testing.assert_allclose(credit, [[[-0.75, 0.75]]], rtol=0.01)


def test_iborm_set_refuses_a_view_without_positions():
    with pytest.raises(tinyiborm.UserError, match="leave out `behaviour`"):
        tinyiborm.evaluate("pretrained:iborm-set", behaviour="headings")


def test_gradients_match_finite_differences(task):
    method = trained("iborm-set", episodes=32, agents=4, lambda2=1.0)
    pairs, picks = true_pairs(task), one_hot(task.picks, 6)
    advantages = method.advantages(method.preferences(pairs, 8), pairs, picks)
    method.advantages = lambda *_: advantages

    def loss(params):
        return method.loss(params, pairs, method.reader.encode(params, pairs), picks)

    _, grads = differentiate(loss, method.params)
    assert_matches_finite_differences(lambda p: loss(p)["loss"], method.params, grads)


def test_no_method_touches_the_solver_or_a_scripted_policy():
    for path in (ROOT / "tinyiborm" / "methods").glob("*.py"):
        forbidden = r"\.scripted|assignment|perfect_moves|\.hidden\b"
        assert not re.search(forbidden, path.read_text("utf-8")), path


def test_iborm_set_rewards_a_pick_with_its_bonus_minus_its_cost():
    """The first of two agents picks at random, and the second always takes a third target."""
    method = build("iborm-set", samples=256, keep_bonus=0.5, shaping=0.04, shaping_power=2)
    logits = np.tile(np.float32([[0, 0, -99], [-99, -99, 0]]), (200, 1, 1))
    pairs, last_picks = np.zeros((200, 2, 3, 3), "f"), np.zeros((200, 2, 3), "f")
    pairs[:, 0, 1, 0], last_picks[:, 0, 0] = 10 / 5, 1  # It last took target 0, and 1 is 10 m off.
    lead = 0.5 + 0.04 * 10**2
    credit = method.advantages(logits, pairs, last_picks)[:, 0].mean(0)
    assert credit == pytest.approx([lead / 4, -lead / 4, 0], abs=0.02)
