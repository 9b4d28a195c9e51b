"""Levers, against the returns that are known for it, and the readers that learn it."""

import itertools
import math

import numpy as np
import pytest
from conftest import build, cli, make_task, refused

import tinyiborm
from tinyiborm.envs.levers import CEILINGS, Levers
from tinyiborm.envs.returns import score_policy


def counting_return():
    """Exactly, over every way in which the earlier pulls can fall. The favourite is lever 0."""
    total = 0.0
    for others in itertools.product(range(20), repeat=4):
        for favourite in range(20 - sum(others)):
            counts = favourite, *others
            ways = math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))
            finds_it = (favourite == max(counts)) / counts.count(max(counts))
            total += ways * 0.6**favourite * 0.1 ** sum(others) * (0.1 + 0.5 * finds_it)
    return total / 20


def test_scripted_policies_get_the_known_returns():
    copying = (0.2 + 19 * (0.6**2 + 4 * 0.1**2)) / 20
    assert list(CEILINGS.values()) == pytest.approx([counting_return(), copying, 0.2], abs=0.005)
    for script, expected in (("copy", copying), ("count", counting_return())):
        scores = tinyiborm.evaluate(script, 20_000, env="levers")
        assert scores["team_return"] == pytest.approx(expected, abs=0.003)
    assert scores["baselines"]["random"]["team_return"] == pytest.approx(0.2, abs=0.003)
    told = score_policy(make_task("levers"), lambda task: task.favourites[:, None], 20_000, 0, 5000)
    assert told["team_return"] == pytest.approx(0.6, abs=0.003) and told["mean_steps"] == 20


def test_behaviour_is_the_noisy_last_pull_followed_by_the_appearance(rng):
    task = Levers(acquaintances=10, looks=3, blur=0.5, seed=1)
    task.reset(rng, 4000)
    first = task.observe().behaviour[:, 0, 0]
    pulls = task.step(np.zeros((4000, 1), int)).teammate_actions.ravel()
    (time, second) = task.observe().own, task.observe().behaviour[:, 0, 0]
    for noise in (first[:, :5], second[:, :5] - np.eye(5)[pulls]):
        assert (noise.mean(), noise.std()) == pytest.approx((0, 0.5), abs=0.015)
    assert (first[:, 5:] == second[:, 5:]).all() and time == pytest.approx(1 / 20)
    partners = np.unique(np.c_[first[:, 5:], task.favourites], axis=0)
    assert np.bincount(partners[:, -1].astype(int)).tolist() == [2] * 5
    assert not np.isin(Levers(10, 3, 0.5, seed=2).known_looks, task.known_looks).any()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("levers")
    settings = {"env": "levers", "steps": 150_000, "test_episodes": 500}
    return {r: tinyiborm.train("ppo", folder / r, reads=r, **settings) for r in ("raw", "belief")}


def test_a_raw_learner_overfits_its_training_partners_and_one_with_beliefs_does_not(runs):
    raw, belief = map(tinyiborm.evaluate, runs.values())
    assert raw["acquaintances_return"] > 0.57 and raw["team_return"] < 0.3
    assert belief["team_return"] > 0.48
    assert (raw["shown"], belief["shown"]) == ("raw behaviour", "beliefs")


def test_a_policy_with_a_reader_keeps_its_memory_in_the_users_loop(runs, rng):
    act = tinyiborm.policy(runs["belief"])
    act.reset()
    scores = score_policy(Levers(0, 8, 0.25), lambda task: act(task.observe()), 500, 0, 500)
    assert scores["team_return"] > 0.48


def test_each_seed_trains_with_partners_of_its_own():
    def partners(seed):
        task = build("ppo", env="levers", seed=seed, acquaintances=3).task
        task.reset(np.random.default_rng(0), 50)
        return {tuple(row) for row in task.looks.tolist()}

    assert len(partners(0)) == 3 and partners(0) == partners(0)
    assert not partners(0) & partners(1)


def test_levers_works_in_the_commands(runs, tmp_path):
    trained_now = cli("train", "--algo", "ppo", "--env", "levers", "--steps", 99, "--out", tmp_path)
    assert "observation: beliefs" in trained_now.stderr and "acquaintances" in trained_now.stdout
    assert cli("render", runs["raw"], "--out", tmp_path / "a.svg").exit_code == 0
    assert "round 20" in (tmp_path / "a.svg").read_text("utf-8")
    assert "one seat" in refused("crossplay", runs["raw"], "count", "--out", tmp_path / "x")
    assert "doesn't use --lambda2" in refused("train", "--algo", "ppo", "--lambda2", 1)
