from functools import reduce

import numpy as np
import pytest
from conftest import assert_matches_finite_differences, build, trained

from tests.shared.game_trees import TINY
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.envs.games.position import TicTacToe, features


def test_alphago_mixes_its_value_with_a_rollout_and_reinforces_the_winners_move(rng):
    method = build("alphago", mix=0.25, **TINY)
    method.params["value"][:], method.params["reinforce"][:] = 0, 0
    one_move_from_winning = reduce(TicTacToe.play, [0, 1, 2, 3, 4, 5, 7, 6], TicTacToe())
    assert method.evaluator(rng)([one_move_from_winning])[1] == 0.25
    won = {"features": features([TicTacToe()]), "barred": 0, "policy": np.eye(9)[:1], "outcome": 1}
    assert method.reinforce_loss(method.params, won) == pytest.approx(np.log(9))


@pytest.mark.parametrize("name", ["imitation", "reinforce", "value"])
def test_alphago_gradients_match_finite_differences(name, rng):
    method = trained("alphago", expert_games=4, games=8, value_games=8, **TINY)
    batch, params = method.own_moves.sample(rng, 32), {name: method.params[name]}
    loss = getattr(method, f"{name}_loss")
    _, grads = differentiate(lambda p: {"loss": loss(p, batch)}, params)
    assert_matches_finite_differences(lambda p: loss(p, batch), params, grads)
