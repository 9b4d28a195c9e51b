from functools import reduce

import numpy as np
import pytest

from tests.shared.game_trees import Tree
from tinyiborm.envs.games.position import TicTacToe, perfect_moves
from tinyiborm.methods.planning.search import rollout, search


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


def test_search_finds_a_fork_and_batching_changes_nothing():
    fork = reduce(TicTacToe.play, [0, 1, 4, 8], TicTacToe())
    together = search([TicTacToe(), fork], ignorant, 400)[1]
    assert together.moves[together.ranking()[0]] in perfect_moves(fork) == [3, 6]
    np.testing.assert_array_equal(together.visits, search([fork], ignorant, 400)[0].visits)
