"""`play`: a game in the terminal."""

from typing import Any

import click

import tinyiborm


@click.command()
@click.argument("run")
@click.option("--seed", default=0, help="Chooses the episode, or seeds the search. [0]")
@click.option("--second", is_flag=True, help="In a board game, let the program move first.")
@click.option("--simulations", type=int, help="Search simulations for each move. [as trained]")
def play(run: str, **options: Any) -> None:
    """Play with a run on levers or foraging, or against a run on a board game."""
    tinyiborm.play(run, **options)
