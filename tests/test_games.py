from dataclasses import astuple, dataclass, field, replace
from functools import reduce

import numpy as np
import pytest
from conftest import assert_matches_finite_differences, build, cli, refused, trained

import tinyiborm
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.envs.games.go import KOMI, PASS, Go5
from tinyiborm.envs.games.position import (
    Position,
    TicTacToe,
    features,
    open_positions,
    perfect_moves,
    symmetries,
)
from tinyiborm.methods.planning import alphazero
from tinyiborm.methods.planning.search import rollout, rollout_evaluator, search
from tinyiborm.methods.planning.selfplay import duel, random_player, search_player, self_play

TINY = {"hidden1": 16, "hidden2": 16, "train_simulations": 4, "simulations": 4}


def board(picture):
    """Rows from the top; X is to move, and is Black."""
    marks = "".join(picture.split())
    return Go5(*(sum(1 << point for point, m in enumerate(marks) if m == side) for side in "XO"))


def test_a_capture_removes_the_whole_group():
    after = board("OOX.. X.... ..... ..... ....O").play(6)
    assert (after.theirs, after.mine) == astuple(board("..X.. XX... ..... ..... ....O"))[:2]


def test_suicide_is_illegal_unless_it_captures():
    assert 0 not in board(".O... O.... ..... ..... .....").moves()
    assert 0 not in board(".XO.. OO... ..... ..... .....").moves()
    assert 0 in board(".OX.. OX... ..... ..... .....").moves()
    assert 5 not in board("O...X .O... O.... ..... .....").moves()  # rows don't wrap around


def test_a_ko_cannot_be_retaken_until_the_board_has_changed():
    taken = board(".XO.. XO.O. .XO.. ..... .....").play(7)
    assert 6 not in taken.moves()
    assert 6 in taken.play(24).play(20).moves()


def test_superko_looks_further_back_than_ko():
    position = board("X.... ..... ..... ..... ....O")
    repeated = position.mine | 1 << 12, position.theirs
    assert 12 not in replace(position, history=frozenset([repeated])).moves()


def test_two_passes_end_the_game_and_area_counts():
    position = board(".X.O. .X.O. .X.O. .XOO. .XO..")  # 10 for Black, 12 for White, 3 shared
    assert position.lead() == 10 - 12 - KOMI
    assert position.play(PASS).outcome() is None and position.play(PASS).play(PASS).outcome() == -1
    assert board("..... ..... ..X.. ..... .....").play(PASS).play(PASS).outcome() == 1


def test_go_agrees_with_open_spiel(rng):
    """It lets a board repeat and calls that a draw, where we forbid the move."""
    game = pytest.importorskip("pyspiel").load_game(
        "go", {"board_size": 5, "komi": KOMI, "max_game_length": 100}
    )
    for _ in range(100):
        ours, theirs = Go5(), game.new_initial_state()
        while ours.outcome() is None:
            assert set(ours.moves()) <= set(theirs.legal_actions())
            for move in set(theirs.legal_actions()) - set(ours.moves()):
                assert theirs.child(move).returns() == [0, 0] and theirs.child(move).is_terminal()
            move = int(rng.choice(ours.moves()))
            ours = ours.play(move)
            theirs.apply_action(move)
        assert theirs.is_terminal() and theirs.returns()[ours.ply % 2] == ours.outcome()


def test_rollout_moves_are_legal(rng):
    position = Go5()
    while position.outcome() is None:
        after = position.play_quickly(rng.random())
        assert after in [position.play(move) for move in position.moves()]
        position = after


def test_tictactoe_has_its_known_size_and_only_the_centre_answers_a_corner():
    assert len(open_positions()) == 5478 - 958  # all positions, less the finished ones
    assert perfect_moves(TicTacToe()) == list(range(9))
    assert perfect_moves(TicTacToe().play(0)) == [4]


@pytest.mark.parametrize("game, moves", [(TicTacToe, [0, 1, 5]), (Go5, [1, 0, 5, 13, PASS])])
def test_symmetries_turn_boards_and_moves_together(game, moves):
    original, seen = reduce(game.play, moves, game()), set()
    for feature_order, action_order in zip(*symmetries(game), strict=True):
        turned = reduce(game.play, action_order.argsort()[moves].tolist(), game())
        np.testing.assert_array_equal(features([original])[:, feature_order], features([turned]))
        seen.add((turned.mine, turned.theirs))
    assert len(seen) == 8


@dataclass
class Tree(Position):
    """A nested list. A leaf is the outcome for the first player."""

    side, actions = 1, 3
    below: object = field(default=None)

    def moves(self):
        return list(range(len(self.below)))

    def play(self, move):
        return Tree(ply=self.ply + 1, below=self.below[move])

    def outcome(self):
        return None if isinstance(self.below, list) else self.below * (-1) ** self.ply


def ignorant(positions):
    return np.zeros((len(positions), positions[0].actions)), np.zeros(len(positions))


@pytest.mark.parametrize(
    "tree, best, value",
    [
        ([-1, 1, 0], 1, 1),
        ([[1, 1, -1], [0, 0]], 1, 0),  # the reply is the opponent's best, not the average
        ([[[-1, 1], [1, -1]], 0, [1, -1]], 0, 1),
        ([[[[1, -1]]], [[[0, 1]]]], 1, 0),
    ],
)
def test_search_finds_the_minimax_move_and_value(tree, best, value):
    (root,) = search([Tree(below=tree)], ignorant, 600)
    assert root.ranking()[0] == best and root.visits.sum() == 600
    assert root.values()[best] == pytest.approx(value, abs=0.1)


def test_a_leaf_value_changes_sign_on_its_way_up():
    def optimist(positions):
        return ignorant(positions)[0], np.full(len(positions), 0.5)

    (root,) = search([Tree(below=[[[[0]]]])], optimist, 2)
    assert root.totals.tolist() == [-0.5 + 0.5] and root.children[0].totals.tolist() == [-0.5]


def test_search_shares_its_visits_by_the_priors_where_all_moves_are_worth_the_same():
    def opinionated(positions):
        return np.log([[0.7, 0.2, 0.1]] * len(positions)), np.zeros(len(positions))

    (root,) = search([Tree(below=[0, 0, 0])], opinionated, 200)
    assert root.visit_shares() == pytest.approx([0.7, 0.2, 0.1], abs=0.01)


@pytest.mark.parametrize("tree", [[1], [[1]], [[[1]]]])
def test_a_rollout_gives_the_outcome_for_the_player_to_move(tree, rng):
    assert rollout(Tree(below=tree), rng) == 1 and rollout(Tree(ply=1, below=tree), rng) == -1


def test_alphago_mixes_its_value_with_a_rollout_and_reinforces_the_winners_move(rng):
    method = build("alphago", mix=0.25, **TINY)
    method.params["value"][:], method.params["reinforce"][:] = 0, 0
    one_move_from_winning = reduce(TicTacToe.play, [0, 1, 2, 3, 4, 5, 7, 6], TicTacToe())
    assert method.evaluator(rng)([one_move_from_winning])[1] == 0.25
    won = {"features": features([TicTacToe()]), "barred": 0, "policy": np.eye(9)[:1], "outcome": 1}
    assert method.reinforce_loss(method.params, won) == pytest.approx(np.log(9))


def test_search_finds_a_fork_and_batching_changes_nothing():
    fork = reduce(TicTacToe.play, [0, 1, 4, 8], TicTacToe())
    together = search([TicTacToe(), fork], ignorant, 400)[1]
    assert together.moves[together.ranking()[0]] in perfect_moves(fork) == [3, 6]
    np.testing.assert_array_equal(together.visits, search([fork], ignorant, 400)[0].visits)


def test_outcomes_belong_to_the_side_that_moved(rng):
    rows = self_play([Tree(below=[[[1]]]), Tree(ply=1, below=[1])], random_player(rng))
    assert rows["outcome"].tolist() == [1, -1, -1, 1]
    strong = search_player(rollout_evaluator(rng), 100)
    assert duel(TicTacToe, strong, random_player(rng), 21, 0, rng).mean() > 0.6


def test_alphazero_loss_is_the_slides(rng):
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


@pytest.mark.parametrize("name", ["imitation", "reinforce", "value"])
def test_alphago_gradients_match_finite_differences(name, rng):
    method = trained("alphago", expert_games=4, games=8, value_games=8, **TINY)
    batch, params = method.own_moves.sample(rng, 32), {name: method.params[name]}
    loss = getattr(method, f"{name}_loss")
    _, grads = differentiate(lambda p: {"loss": loss(p, batch)}, params)
    assert_matches_finite_differences(lambda p: loss(p, batch), params, grads)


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
def test_the_bare_network_learns_and_plays_a_person(algo, settings, tmp_path):
    tinyiborm.train(algo, tmp_path, simulations=20, **settings)
    scores = tinyiborm.evaluate(tmp_path, opponent="perfect", episodes=11)
    assert scores["optimal_move_rate"] > 0.72  # a random move is optimal 58% of the time
    assert scores["wins"] == 0 and scores["draws"] + scores["losses"] == 11
    assert "random, perfect" in refused("eval", tmp_path, "--opponent", "nobody")
    every_point = [f"{column}{row}" for column in "abc" for row in "123"]
    shown = cli("play", tmp_path, typed="\n".join(["z9", " B 2", "b2", *every_point * 5])).stdout
    assert "'z9' is not a legal move" in shown and "'b2' is not a legal move" in shown
    assert "visits" in shown and shown.splitlines()[-1] in ("A draw.", "I win.", "You win.")
