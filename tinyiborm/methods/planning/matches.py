"""Scores a finished player by a match."""

from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.common.intervals import wilson_interval
from tinyiborm.envs.games.position import Position, TicTacToe, open_positions, perfect_moves
from tinyiborm.envs.kind import Watch
from tinyiborm.methods.planning.search import rollout_evaluator
from tinyiborm.methods.planning.selfplay import Player, duel, random_player, search_player


def fixed_opponent(
    name: str, game: type[Position], simulations: int, rng: np.random.Generator
) -> Player:
    if name == "random":
        return random_player(rng)
    if name == "mcts":
        return search_player(rollout_evaluator(rng), simulations)
    if name != "perfect":
        raise UserError(f"--opponent must be random, perfect, mcts or a run folder, not {name}")
    if game is not TicTacToe:
        raise UserError("there is a perfect opponent for tictactoe only")
    return lambda boards: {"move": np.array([rng.choice(perfect_moves(b)) for b in boards])}


def optimal_move_rate(player: Player) -> float:
    """Over all open positions of tic-tac-toe: how often the player's move is a best one."""
    positions: list[Position] = open_positions()
    moves = player(positions)["move"]
    return float(np.mean([m in perfect_moves(p) for m, p in zip(moves, positions, strict=True)]))


def match(
    game: type[Position],
    ours: Player,
    without_search: Player,
    theirs: Player,
    games: int,
    rng: np.random.Generator,
    watch: Watch,
) -> dict[str, Any]:
    plies = 0 if game is TicTacToe else 2  # there, a random opening can already be lost
    outcomes: list[int] = []
    while len(outcomes) < games:
        size = min(200, games - len(outcomes))  # bounds the memory
        outcomes += duel(game, ours, theirs, size, plies, rng).tolist()
        watch(len(outcomes), games, "games")
    wins, draws, losses = map(outcomes.count, (1, 0, -1))
    result: dict[str, Any] = {"episodes": games, "wins": wins, "draws": draws, "losses": losses}
    result |= {"win_rate": wins / games, "win_interval": wilson_interval(wins, games)}
    if game is TicTacToe:
        result["optimal_move_rate"] = optimal_move_rate(without_search)
    return result
