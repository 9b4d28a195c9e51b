"""Draws one step of foraging, as a picture or as text."""

from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.foraging.rules import Rules

ACTIONS = "wait", "up", "down", "left", "right", "load"


def letter(player: int) -> str:
    return chr(ord("A") + player)


def as_text(rules: Rules, foods: Array, players: Array) -> str:
    """Draw each food as its level in brackets, and each player as a letter and its level."""
    cells = [[" . "] * rules.columns for _ in range(rules.rows)]
    for row, column, level in foods[foods[:, 2] > 0]:
        cells[row][column] = f"[{level}]"
    for player, (row, column, level) in enumerate(players):
        cells[row][column] = f" {letter(player)}{level}"
    return "\n".join("".join(row) for row in cells)


def _draw_beliefs(axis: Any, beliefs: dict[int, Array], chosen: dict[int, int]) -> None:
    """Draw bars in each teammate's colour, and a star on the action that it really chose."""
    for place, (teammate, belief) in enumerate(beliefs.items()):
        height = 0.8 / len(beliefs)
        rows = np.arange(len(ACTIONS)) - 0.4 + (place + 0.5) * height
        axis.barh(rows, belief, height, color=f"C{teammate}")
        axis.plot(1.05, rows[chosen[teammate]], "*", color=f"C{teammate}", markersize=12)
    axis.set_yticks(range(len(ACTIONS)), ACTIONS)
    axis.set(xlim=(0, 1.1), ylim=(len(ACTIONS) - 0.5, -0.5), xlabel="probability (star: the truth)")
    axis.set_title("the ringed player's belief about the last move", size=11)


def draw(
    rules: Rules, foods: Array, players: Array, roles: Any, believed: Any, figure: Any
) -> None:
    """Draw the T steps so far: (T, F, 3) foods as squares, and (T, P, 3) players as discs.

    With partners, `roles` holds the learner's seat and the partner's name. `believed` is either
    None or a tuple of three: a player's number, that player's belief about each visible teammate,
    and each teammate's true last action.
    """
    panels = 2 if believed else 1
    figure.set_size_inches(4 * panels, 4)
    axis = figure.add_subplot(1, panels, 1, aspect="equal")
    if believed:
        _draw_beliefs(figure.add_subplot(1, panels, 2), *believed[1:])
    size = 170 / max(rules.rows, rules.columns)  # the size of a piece, in points

    def piece(row: int, column: int, level: int, marker: str, colour: str) -> None:
        (shape,) = axis.plot(column, row, marker, color=colour, markersize=size)
        text = axis.text(column, row, level, c="white", size=size / 1.8, ha="center", va="center")
        text.set_zorder(shape.zorder)  # A player then covers the label of a collected food.

    for time, colour in ((0, "0.85"), (-1, "0.25")):  # A collected food leaves a pale square.
        for row, column, level in foods[time, foods[time, :, 2] > 0]:
            piece(row, column, level, "s", colour)
    for number, path in enumerate(players.swapaxes(0, 1)):
        # An offset keeps overlapping paths visible.
        lane = 0.3 * ((number + 0.5) / rules.players - 0.5)
        axis.plot(path[:, 1] + lane, path[:, 0] + lane, color=f"C{number}", alpha=0.6, zorder=1)
        piece(*path[-1], marker="o", colour=f"C{number}")  # type: ignore[misc]
    if ringed := roles or believed:
        axis.plot(*players[-1, ringed[0], 1::-1], "ko", markersize=1.25 * size, fillstyle="none")
    if roles:
        axis.set_xlabel(f"The ringed player's partner: {roles[1]}", parse_math=False, wrap=True)

    collected = 1 - foods[-1, :, 2].sum() / foods[0, :, 2].sum()
    axis.set_title(f"step {len(foods) - 1}: team return {collected:.2f}")
    axis.set(xticks=np.arange(rules.columns + 1) - 0.5, yticks=np.arange(rules.rows + 1) - 0.5)
    axis.set(xlim=(-0.5, rules.columns - 0.5), ylim=(rules.rows - 0.5, -0.5), axisbelow=True)
    axis.tick_params(length=0, labelbottom=False, labelleft=False)
    axis.grid(color="0.9")
