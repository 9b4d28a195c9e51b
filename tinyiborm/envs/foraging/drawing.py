"""One moment of foraging, as a picture."""

from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.foraging.rules import Rules


def draw(rules: Rules, foods: Array, players: Array, roles: Any, figure: Any) -> None:
    """An episode so far: (T, F, 3) foods are squares, and (T, P, 3) players discs, with levels.

    With partners, `roles` is the learner's seat and the partner's name.
    """
    axis = figure.add_subplot(aspect="equal")
    size = 170 / max(rules.rows, rules.columns)  # of a piece, in points

    def piece(row: int, column: int, level: int, marker: str, colour: str) -> None:
        axis.plot(column, row, marker, color=colour, markersize=size)
        axis.text(column, row, level, color="white", size=size / 1.8, ha="center", va="center")

    for time, colour in ((0, "0.85"), (-1, "0.25")):  # a collected food leaves a pale square
        for row, column, level in foods[time, foods[time, :, 2] > 0]:
            piece(row, column, level, "s", colour)
    for number, path in enumerate(players.swapaxes(0, 1)):
        lane = 0.3 * ((number + 0.5) / rules.players - 0.5)  # so that shared paths stay apart
        axis.plot(path[:, 1] + lane, path[:, 0] + lane, color=f"C{number}", alpha=0.6, zorder=1)
        piece(*path[-1], marker="o", colour=f"C{number}")  # type: ignore[misc]
    if roles:
        axis.plot(*players[-1, roles[0], 1::-1], "ko", markersize=1.25 * size, fillstyle="none")
        axis.set_xlabel(f"The learner has a ring. Partner: {roles[1]}", parse_math=False, wrap=True)

    collected = 1 - foods[-1, :, 2].sum() / foods[0, :, 2].sum()
    axis.set_title(f"step {len(foods) - 1}: team return {collected:.2f}")
    axis.set(xticks=np.arange(rules.columns + 1) - 0.5, yticks=np.arange(rules.rows + 1) - 0.5)
    axis.set(xlim=(-0.5, rules.columns - 0.5), ylim=(rules.rows - 0.5, -0.5), axisbelow=True)
    axis.tick_params(length=0, labelbottom=False, labelleft=False)
    axis.grid(color="0.9")
