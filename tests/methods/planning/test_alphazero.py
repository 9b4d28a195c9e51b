import numpy as np
import pytest
from conftest import assert_matches_finite_differences, build, cli, refused, trained

import tinyiborm
from tests.shared.game_trees import TINY
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.methods.planning import alphazero


def test_the_alphazero_loss_matches_its_formula(rng):
    method = trained("alphazero", games=24, weight_decay=0.01, **TINY)
    batch, theta = method.replay.sample(rng, 32), method.params["network"]
    terms, grads = differentiate(lambda params: method.loss(params, batch), method.params)
    outputs = method.network(theta, batch["features"])
    p, v = (
        np.exp(outputs[:, :9]) / np.exp(outputs[:, :9]).sum(1, keepdims=True),
        np.tanh(outputs[:, 9]),
    )
    expected = np.mean((batch["outcome"] - v) ** 2 - (batch["policy"] * np.log(p)).sum(1))
    assert terms["loss"] == pytest.approx(expected + 0.01 * theta @ theta, rel=1e-4)
    assert_matches_finite_differences(lambda p: method.loss(p, batch)["loss"], method.params, grads)


@pytest.mark.parametrize("outcomes, promoted", [([1, 0], True), ([1, -1], False), ([-1, 0], False)])
def test_a_new_network_is_kept_only_if_it_wins(outcomes, promoted, monkeypatch):
    method = build("alphazero", **TINY)
    method.params["network"] += 1
    monkeypatch.setattr(alphazero, "duel", lambda *_: np.array(outcomes))
    method.gate()
    assert np.array_equal(method.best["network"], method.params["network"]) == promoted


@pytest.mark.parametrize(
    "algo, settings",
    [
        ("alphazero", {"games": 240}),
        ("alphago", {"expert_games": 60, "games": 640, "value_games": 64}),
    ],
)
def test_the_network_learns_to_play_without_search_and_plays_a_person(algo, settings, tmp_path):
    tinyiborm.train(algo, tmp_path, simulations=20, **settings)
    scores = tinyiborm.evaluate(tmp_path, opponent="perfect", episodes=11)
    assert scores["optimal_move_rate"] > 0.72  # a random move is optimal 58% of the time
    assert scores["wins"] == 0 and scores["draws"] + scores["losses"] == 11
    assert "random, perfect" in refused("eval", tmp_path, "--opponent", "nobody")
    every_point = [f"{column}{row}" for column in "abc" for row in "123"]
    shown = cli("play", tmp_path, typed="\n".join(["z9", " B 2", "b2", *every_point * 5])).stdout
    assert "'z9' is not a legal move" in shown and "'b2' is not a legal move" in shown
    assert "visits" in shown and shown.splitlines()[-1] in ("A draw.", "I win.", "You win.")
