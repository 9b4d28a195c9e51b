"""`play`: a game in the terminal."""

import click
import numpy as np

from tinyiborm.common import MAX_SEED, UserError
from tinyiborm.common.settings import checked
from tinyiborm.envs.games.go import Go5
from tinyiborm.envs.games.position import Position
from tinyiborm.experiments.trained import load
from tinyiborm.methods.planning.base import GameMethod
from tinyiborm.methods.planning.search import search

LETTERS = "abcde"


def move_name(position: Position, move: int) -> str:
    row, column = divmod(move, position.side)
    return "pass" if row == position.side else f"{LETTERS[column]}{position.side - row}"


def picture(position: Position) -> str:
    side, stones = position.side, (position.mine, position.theirs)
    first, second = stones[::-1] if position.ply % 2 else stones
    marks = ["X" if first >> p & 1 else "O" if second >> p & 1 else "." for p in range(side**2)]
    rows = [
        f"{side - row} " + " ".join(marks[row * side : (row + 1) * side]) for row in range(side)
    ]
    return "\n".join(["", *rows, "  " + " ".join(LETTERS[:side])])


def ask(position: Position) -> int | None:
    """None means that the person gives up."""
    legal = {move_name(position, move): move for move in position.moves()}
    while True:
        typed = "".join(click.prompt(f"Your move as {'XO'[position.ply % 2]}").lower().split())
        if typed in legal or typed in ("quit", "resign"):
            return legal.get(typed)
        click.echo(f"{typed!r} is not a legal move. Type one of: {' '.join(sorted(legal))} quit")


@click.command()
@click.argument("run")
@click.option("--second", is_flag=True, help="Let the program move first.")
@click.option("--simulations", type=int, help="Of the search, for each move. [as in the run]")
@click.option("--seed", default=0, help="For rollouts. [0]")
def play(run: str, second: bool, simulations: int | None, seed: int) -> None:
    """Play a board game against an alphazero or alphago run."""
    method = load(run)
    if not isinstance(method, GameMethod):
        raise UserError(f"{run} doesn't play a board game: train with --algo alphazero or alphago")
    simulations = method.config.simulations if simulations is None else simulations
    checked("simulations", simulations, int, 1, 10_000)
    evaluator = method.evaluator(np.random.default_rng(checked("seed", seed, int, 0, MAX_SEED)))
    position = method.game()
    while (outcome := position.outcome()) is None:
        if position.ply % 2 == second:
            click.echo(picture(position))
            if (move := ask(position)) is None:
                return
        else:
            (root,) = search([position], evaluator, simulations)
            for index in root.ranking()[:3]:
                name, value = move_name(position, root.moves[index]), root.values()[index]
                visits, prior = root.visits[index], root.priors[index]
                click.echo(
                    f"  {name:>4} {visits:5.0f} visits  value {value:+.2f}  prior {prior:.0%}"
                )
            move = root.moves[root.ranking()[0]]
            click.echo(f"I play {move_name(position, move)}.")
        position = position.play(move)
    yours = outcome if position.ply % 2 == second else -outcome
    margin = f" by {abs(position.lead())}" if isinstance(position, Go5) else ""
    click.echo(f"{picture(position)}\n{('A draw', 'You win', 'I win')[yours]}{margin}.")
