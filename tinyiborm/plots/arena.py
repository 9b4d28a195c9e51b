"""One episode of navigation, as a picture or an animation."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image  # comes with matplotlib

from tinyiborm.common import Array
from tinyiborm.envs.layouts import arena_side
from tinyiborm.experiments.episodes import Episode
from tinyiborm.experiments.files import replacing
from tinyiborm.plots.canvas import FORMATS, check_suffix, panels, save


def draw_paths(axis: Any, episode: Episode, time: int | None = None) -> None:
    """Crosses are targets, rings are starts, and a dotted line shows each agent's latest pick."""
    steps, targets = episode["steps"][:time], np.array(episode["targets"])
    paths = np.array([episode["agents"], *(step["positions"] for step in steps)])
    count = len(targets)
    colours = (
        colormaps["tab10"](range(count))
        if count <= 10
        else colormaps["turbo"](np.linspace(0, 1, count))
    )
    axis.scatter(*targets.T, marker="X", s=130, color="0.75")
    for number, colour in enumerate(colours):
        axis.annotate(str(number), targets[number], (6, 6), textcoords="offset points", color="0.4")
        axis.plot(*paths[:, number].T, color=colour)
        if steps:
            goal = targets[steps[-1]["actions"][number]]
            axis.plot(*np.array([paths[-1, number], goal]).T, ":", color=colour)
    axis.scatter(*paths[0].T, s=35, facecolors="white", edgecolors=colours, zorder=3)
    axis.scatter(*paths[-1].T, s=45, color=colours, zorder=4)
    points = np.concatenate([paths[0], targets])
    limits = min(0, points.min() - 0.5), max(arena_side(count), points.max() + 0.5)
    ending = f": {episode['outcome']}" if episode["outcome"] and steps == episode["steps"] else ""
    axis.set(xlim=limits, ylim=limits, aspect="equal", title=f"step {len(steps)}{ending}")


def _draw_belief(axis: Any, belief: Array, picks: list[int], observer: int) -> None:
    teammates = [agent for agent in range(len(picks)) if agent != observer]
    axis.imshow(belief, cmap="Blues", vmin=0, vmax=1)
    axis.scatter([picks[agent] for agent in teammates], range(len(teammates)), c="orange", s=25)
    axis.set_yticks(range(len(teammates)), map(str, teammates))
    axis.set_xticks(range(len(picks)))
    axis.tick_params(labelsize=min(10, 180 / len(picks)))
    for label, agent in zip(axis.get_yticklabels(), teammates, strict=True):
        label.set(color=f"C{agent}" if len(picks) <= 10 else "black", weight="bold")
    axis.set(
        xlabel="target", ylabel="teammate", title=f"agent {observer}'s belief (dot: the truth)"
    )
    axis.grid(False)


def frame(episode: Episode, time: int | None = None, beliefs: list[Array] | None = None) -> Figure:
    figure, axes = panels(2 if beliefs else 1, size=(4.2, 4.6))
    draw_paths(axes[0], episode, time)
    if beliefs:
        index = (time or 1) - 1  # a still shows the belief after the first move
        _draw_belief(
            axes[1], beliefs[index], episode["steps"][index]["actions"], episode.get("learner", 0)
        )
        axes[1].set_xlabel(f"target picked at step {index + 1}")
    return figure


def pixels(figure: Figure) -> Array:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def draw_episode(episode: Episode, out: str | Path, beliefs: list[Array] | None = None) -> None:
    check_suffix(out, ".gif", *FORMATS)
    if Path(out).suffix.lower() != ".gif":
        return save(frame(episode, None, beliefs), out)
    times = range(1 if beliefs else 0, len(episode["steps"]) + 1)
    first, *rest = (Image.fromarray(pixels(frame(episode, time, beliefs))) for time in times)
    with replacing(Path(out)) as file:
        first.save(
            file,
            "GIF",
            save_all=True,
            append_images=rest,
            duration=[400] * len(rest) + [1600],
            loop=0,
        )
    return None
