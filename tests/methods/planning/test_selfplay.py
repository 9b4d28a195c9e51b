from tests.shared.game_trees import Tree
from tinyiborm.envs.games.position import TicTacToe
from tinyiborm.methods.planning.search import rollout_evaluator
from tinyiborm.methods.planning.selfplay import duel, random_player, search_player, self_play


def test_outcomes_belong_to_the_side_that_moved(rng):
    rows = self_play([Tree(below=[[[1]]]), Tree(ply=1, below=[1])], random_player(rng))
    assert rows["outcome"].tolist() == [1, -1, -1, 1]
    strong = search_player(rollout_evaluator(rng), 100)
    assert duel(TicTacToe, strong, random_player(rng), 21, 0, rng).mean() > 0.6
