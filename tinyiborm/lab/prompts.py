"""Asks a person for a move, in a terminal or a notebook."""

from collections.abc import Mapping


def ask(question: str, moves: Mapping[str, int]) -> int:
    """One of the moves, by its name. Giving up raises EOFError, as the end of the input does."""
    while (typed := "".join(input(f"{question}: ").lower().split())) not in moves:
        if typed in ("quit", "resign"):
            raise EOFError
        print(f"{typed!r} is not a legal move. Type one of: {' '.join(moves)} quit")
    return moves[typed]
