"""Draws one episode of navigation on a given Matplotlib figure or axis."""

from typing import Any

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation.layouts import arena_side, distances
from tinyiborm.envs.navigation.rules import COLLISION_RADIUS
from tinyiborm.envs.navigation.trials import Episode

LEGEND: dict[str, dict[str, Any]] = {
    "target": {"marker": "X", "color": "0.75", "markersize": 10, "linestyle": ""},
    "start": {"marker": "o", "color": "0.3", "markerfacecolor": "white", "markersize": 5},
    "agent": {"marker": "o", "color": "0.3", "markersize": 10, "linestyle": ""},
    "its pick": {"color": "0.3", "linestyle": ":"},
}
LEARNER = {"marker": "s", "color": "black", "fillstyle": "none", "linestyle": ""}
COLLISION = {"marker": "o", "color": "red", "fillstyle": "none", "markersize": 26, "linestyle": ""}


def _frame_points(axis: Any, points: Array, agents: int) -> None:
    """Set the axis limits to the arena if the points lie in it, or else to a square around them."""
    side = arena_side(agents)
    corner = np.zeros(2)
    if points.min() < 0.5 or points.max() > side - 0.5:
        side = 1.12 * max(np.ptp(points, axis=0).max(), 5)
        corner = (points.min(0) + points.max(0) - side) / 2
    axis.set(xlim=(corner[0], corner[0] + side), ylim=(corner[1], corner[1] + side), aspect="equal")


def draw_paths(axis: Any, episode: Episode, time: int | None = None) -> None:
    """Draw the episode up to step `time`, or the whole episode if `time` is None."""
    steps, targets = episode["steps"][:time], np.array(episode["targets"])
    paths = np.array([episode["agents"], *(step["positions"] for step in steps)])
    axis.plot(*targets.T, **LEGEND["target"] | {"markersize": 15})
    for number, target in enumerate(targets):
        colour, path = f"C{number % 10}", paths[:, number]
        axis.annotate(str(number), target, (7, 7), textcoords="offset points", color="0.45")
        axis.plot(*path.T, **LEGEND["start"] | {"color": colour, "markevery": [0]})
        if steps:
            goal = targets[steps[-1]["actions"][number]]
            axis.plot(*np.array([path[-1], goal]).T, **LEGEND["its pick"] | {"color": colour})
        axis.plot(*path[-1], **LEGEND["agent"] | {"color": colour, "markersize": 11, "zorder": 3})
        axis.text(*path[-1], str(number), color="white", size=7, ha="center", va="center_baseline")
    if "learner" in episode:
        axis.plot(*paths[-1, episode["learner"]], **LEARNER, markersize=17)
    outcome = episode["outcome"] if len(steps) == len(episode["steps"]) else None
    if outcome == "collision":
        picks, ends = np.array(steps[-1]["actions"]), paths[-1:]
        collided = (distances(ends, ends)[0] < COLLISION_RADIUS) & (picks[:, None] == picks)
        for first, second in np.argwhere(np.triu(collided, 1)):
            axis.plot(*ends[0, [first, second]].mean(0), **COLLISION, markeredgewidth=2)
    _frame_points(axis, np.concatenate([paths[0], targets]), len(targets))
    axis.set_title(f"step {len(steps)}" + (f": {outcome}" if outcome else ""))


def _draw_belief(axis: Any, belief: Array, episode: Episode, time: int) -> None:
    picks, observer = episode["steps"][time - 1]["actions"], episode.get("learner", 0)
    teammates = [agent for agent in range(len(picks)) if agent != observer]
    image = axis.imshow(belief, cmap="Blues", vmin=0, vmax=1)
    axis.figure.colorbar(image, ax=axis, label="probability", shrink=0.6)
    truth = [picks[agent] for agent in teammates], range(len(teammates))
    axis.plot(*truth, "o", color="orange", markersize=min(6, 120 / len(picks)), label="true pick")
    axis.set_yticks(range(len(teammates)), map(str, teammates))
    axis.set_xticks(range(len(picks)))
    axis.tick_params(labelsize=min(10, 150 / len(picks)))
    axis.set(xlabel=f"target picked at step {time}", ylabel="teammate")
    axis.set_title(f"agent {observer}'s belief")


def draw_frame(
    figure: Any, episode: Episode, time: int | None = None, belief: Array | None = None
) -> None:
    """Draw one frame. `belief` is one agent's belief about its teammates' picks at step `time`."""
    panels = 1 if belief is None else 2
    figure.set_size_inches(4.2 * panels, 4.6)
    axes = figure.subplots(1, panels, squeeze=False)[0]
    draw_paths(axes[0], episode, time)
    keys = LEGEND | ({"collision": COLLISION} if episode["outcome"] == "collision" else {})
    keys |= {"learner": LEARNER} if "learner" in episode else {}
    for label, style in keys.items():
        axes[0].plot([], [], label=label, **style | {"markersize": 7})
    if belief is not None:
        _draw_belief(axes[1], belief, episode, time or len(episode["steps"]))
    style = {"frameon": False, "fontsize": 8, "columnspacing": 0.6, "handletextpad": 0.3}
    figure.legend(loc="outside lower center", ncols=7, **style)
