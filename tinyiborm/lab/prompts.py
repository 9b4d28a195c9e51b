"""Asks a person for a move, in a terminal or a notebook."""

from collections.abc import Mapping


def ask(question: str, moves: Mapping[str, int]) -> int:
    """Ask until the person types a move's name, and return that move.

    If she quits, this raises EOFError, as the end of the input does.
    """
    while (typed := "".join(input(f"{question}: ").lower().split())) not in moves:
        if typed in ("quit", "resign"):
            raise EOFError
        print(f"{typed!r} is not a legal move. Type one of: {' '.join(moves)} quit")
    return moves[typed]
