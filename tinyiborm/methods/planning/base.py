"""What AlphaGo and AlphaGo Zero share: settings, varied starts, and ways to measure strength."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, Array, UserError, Watch
from tinyiborm.common.intervals import wilson_interval
from tinyiborm.envs.games.position import (
    Position,
    TicTacToe,
    features,
    open_positions,
    perfect_moves,
)
from tinyiborm.envs.kind import BOARD_GAME
from tinyiborm.methods.base import Method, NetworkConfig, ReplaySettings, Row, setting
from tinyiborm.methods.planning.search import Evaluator, rollout_evaluator
from tinyiborm.methods.planning.selfplay import (
    Chooser,
    duel,
    network_player,
    openings,
    random_player,
    search_player,
)


@dataclass
class GameConfig(ReplaySettings, NetworkConfig):
    families = {"planner"}

    simulations: int = setting(200, "Simulations for each move in evaluation and play.", 1, 10_000)
    learning_rate: float = 0.003
    replay_size: int = 20_000
    hidden1: int = 128
    hidden2: int = 128


class GameMethod(Method):
    config: GameConfig
    default_task, needs, unit = {"env": "tictactoe"}, BOARD_GAME, "games"

    def __init__(self, config: GameConfig, task: Any) -> None:
        super().__init__(config, task)
        self.game: type[Position] = self.task.unwrapped
        self.sizes = features([self.game()]).shape[1], config.hidden1, config.hidden2

    @abstractmethod
    def logits(self, positions: list[Position]) -> Array:
        """The network's preferences among the moves, without any search."""

    @abstractmethod
    def evaluator(self, rng: np.random.Generator) -> Evaluator:
        """The function that gives the trained player's search its priors and values."""

    def varied_starts(self, games: int) -> list[Position]:
        """Random openings of random length, so that training also covers unusual positions."""
        return openings(self.game, self.rng.integers(self.game.side + 2, size=games), self.rng)

    def strength(self, measure: bool) -> Row:
        """The network's score without search, against two opponents. A draw counts as half a win.

        If `measure` is false, no games are played, and the scores are NaN.
        """
        rollouts = search_player(rollout_evaluator(self.rng), simulations=16)
        opponents = {"score_vs_random": random_player(self.rng), "score_vs_rollouts": rollouts}
        ours = network_player(self.logits)
        return {
            name: (duel(self.game, ours, theirs, 20, 2, self.rng).mean() + 1) / 2
            if measure
            else np.nan
            for name, theirs in opponents.items()
        }

    def player(self, rng: np.random.Generator) -> Chooser:
        return search_player(self.evaluator(rng), self.config.simulations)

    def match(
        self, opponent: "str | Method", games: int, seed: int, watch: Watch
    ) -> dict[str, Any]:
        """Play against another trained method, or against "random", "perfect" or "mcts"."""
        rng = np.random.default_rng([seed, EVALUATION])
        if isinstance(opponent, str):
            theirs = fixed_opponent(opponent, self.game, self.config.simulations, rng)
        elif isinstance(opponent, GameMethod) and opponent.game is self.game:
            theirs = opponent.player(rng)
        else:
            raise UserError("the opponent doesn't play the same game")
        plies = 0 if self.game is TicTacToe else 2  # A random opening can lose tic-tac-toe.
        ours, outcomes = self.player(rng), []
        for played in range(0, games, 200):  # At most 200 games are in memory at once.
            outcomes += duel(self.game, ours, theirs, min(200, games - played), plies, rng).tolist()
            watch(len(outcomes), games, "games")
        wins, draws, losses = map(outcomes.count, (1, 0, -1))
        result: dict[str, Any] = {"episodes": games, "wins": wins, "draws": draws, "losses": losses}
        result |= {"win_rate": wins / games, "win_interval": wilson_interval(wins, games)}
        if self.game is TicTacToe:
            result["optimal_move_rate"] = optimal_move_rate(network_player(self.logits))
        return result


def fixed_opponent(
    name: str, game: type[Position], simulations: int, rng: np.random.Generator
) -> Chooser:
    if name == "random":
        return random_player(rng)
    if name == "mcts":
        return search_player(rollout_evaluator(rng), simulations)
    if name != "perfect":
        raise UserError(f"--opponent must be random, perfect, mcts or a run folder, not {name}")
    if game is not TicTacToe:
        raise UserError("there is a perfect opponent for tictactoe only")
    return lambda boards: {"move": np.array([rng.choice(perfect_moves(b)) for b in boards])}


def optimal_move_rate(player: Chooser) -> float:
    """The share of all unfinished tic-tac-toe positions in which the player's move is optimal."""
    positions: list[Position] = open_positions()
    moves = player(positions)["move"]
    return float(np.mean([m in perfect_moves(p) for m, p in zip(moves, positions, strict=True)]))
