from dataclasses import astuple, replace
from functools import reduce

import numpy as np
import pytest

from tinyiborm.envs.games.go import KOMI, PASS, Go5
from tinyiborm.envs.games.position import (
    TicTacToe,
    features,
    open_positions,
    perfect_moves,
    symmetries,
)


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


def test_two_passes_end_the_game_and_area_scoring_decides_it():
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
