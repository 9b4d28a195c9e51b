"""A board game between a person and a trained run, in text."""

import numpy as np

from tinyiborm.common.settings import checked
from tinyiborm.envs.games.go import Go5
from tinyiborm.envs.games.position import Position
from tinyiborm.lab.prompts import ask
from tinyiborm.methods.planning.base import GameMethod
from tinyiborm.methods.planning.search import search

LETTERS = "abcde"


def move_name(position: Position, move: int) -> str:
    row, column = divmod(move, position.side)
    return "pass" if row == position.side else f"{LETTERS[column]}{position.side - row}"


def picture(position: Position) -> str:
    """The board as text. X is the player who moved first."""
    side, stones = position.side, (position.mine, position.theirs)
    first, second = stones[::-1] if position.ply % 2 else stones
    marks = ["X" if first >> p & 1 else "O" if second >> p & 1 else "." for p in range(side**2)]
    rows = [
        f"{side - row} " + " ".join(marks[row * side : (row + 1) * side]) for row in range(side)
    ]
    return "\n".join(["", *rows, "  " + " ".join(LETTERS[:side])])


def play_board_game(
    method: GameMethod, second: bool, simulations: int | None, rng: np.random.Generator
) -> None:
    simulations = method.config.simulations if simulations is None else simulations
    checked("simulations", simulations, int, 1, 10_000)
    evaluator, position = method.evaluator(rng), method.game()
    while (outcome := position.outcome()) is None:
        if position.ply % 2 == second:
            print(picture(position))
            legal = dict(sorted((move_name(position, move), move) for move in position.moves()))
            move = ask(f"Your move as {'XO'[position.ply % 2]}", legal)
        else:
            (root,) = search([position], evaluator, simulations)
            for index in root.ranking()[:3]:
                name, value = move_name(position, root.moves[index]), root.values()[index]
                visits, prior = root.visits[index], root.priors[index]
                print(f"  {name:>4} {visits:5.0f} visits  value {value:+.2f}  prior {prior:.0%}")
            move = root.moves[root.ranking()[0]]
            print(f"I play {move_name(position, move)}.")
        position = position.play(move)
    yours = outcome if position.ply % 2 == second else -outcome
    margin = f" by {abs(position.lead())}" if isinstance(position, Go5) else ""
    print(f"{picture(position)}\n{('A draw', 'You win', 'I win')[yours]}{margin}.")
