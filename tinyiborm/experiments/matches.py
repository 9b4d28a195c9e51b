"""Scores a board-game run by a match."""

from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.envs.games import Position, TicTacToe, open_positions, perfect_moves
from tinyiborm.experiments.runs import load
from tinyiborm.experiments.statistics import wilson_interval
from tinyiborm.methods.base import EVALUATION
from tinyiborm.methods.search import rollout_evaluator
from tinyiborm.methods.selfplay import (
    GameMethod,
    Player,
    duel,
    intuitive_player,
    random_player,
    search_player,
)


def _opponent(name: str, method: GameMethod, rng: np.random.Generator) -> Player:
    if name == "random":
        return random_player(rng)
    if name == "mcts":
        return search_player(rollout_evaluator(rng), method.config.simulations)
    if name == "perfect":
        if method.game is not TicTacToe:
            raise UserError("there is a perfect opponent for tictactoe only")
        return lambda boards: {"move": np.array([rng.choice(perfect_moves(b)) for b in boards])}
    if not Path(name).exists():
        raise UserError(f"--opponent must be random, perfect, mcts or a run folder, not {name}")
    other = load(name)
    if not isinstance(other, GameMethod) or other.game is not method.game:
        raise UserError(f"{name} doesn't play {method.config.env}")
    return search_player(other.evaluator(rng), other.config.simulations)


def optimal_move_rate(method: GameMethod) -> float:
    """Over all open positions of tic-tac-toe: how often the bare network's move is a best one."""
    positions: list[Position] = open_positions()
    moves = intuitive_player(method.logits)(positions)["move"]
    return float(np.mean([m in perfect_moves(p) for m, p in zip(moves, positions, strict=True)]))


def match(method: GameMethod, opponent: str, games: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([seed, EVALUATION])
    players = (
        search_player(method.evaluator(rng), method.config.simulations),
        _opponent(opponent, method, rng),
    )
    plies = 0 if method.game is TicTacToe else 2  # there, a random opening can already be lost
    sizes = [min(200, games - start) for start in range(0, games, 200)]  # bounds the memory
    outcomes = np.concatenate([duel(method.game, *players, size, plies, rng) for size in sizes])
    wins, draws, losses = (int((outcomes == outcome).sum()) for outcome in (1, 0, -1))
    result = {
        "episodes": games,
        "opponent": opponent,
        "wins": wins,
        "draws": draws,
        "losses": losses,
    }
    result |= {"win_rate": wins / games, "win_interval": wilson_interval(wins, games)}
    if method.game is TicTacToe:
        result["optimal_move_rate"] = optimal_move_rate(method)
    return result
