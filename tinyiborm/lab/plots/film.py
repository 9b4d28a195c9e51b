"""`render`: one episode, as an animation or a still."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.files import replacing
from tinyiborm.envs.kind import Frame
from tinyiborm.lab.beliefs import beliefs_of
from tinyiborm.lab.evaluation import open_player
from tinyiborm.lab.plots.canvas import FORMATS, Picture, check_suffix, new_figure, picture

MAX_FRAMES = 120


def _figure(frame: Frame) -> Any:
    figure = new_figure()
    if callable(frame):
        frame(figure)
    else:
        figure.set_size_inches(frame.shape[1] / figure.dpi, frame.shape[0] / figure.dpi)
        figure.figimage(frame)
    # Older releases of Matplotlib round down, so 459.9999 pixels would lose a row.
    figure.set_size_inches((np.round(figure.get_size_inches() * figure.dpi) + 1e-6) / figure.dpi)
    return figure


def pixels(frame: Frame) -> Array:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    if not callable(frame):
        return frame
    canvas = FigureCanvasAgg(_figure(frame))
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _thinned(frames: Iterable[Frame]) -> list[Frame]:
    """Thin a long episode to every second frame, or every fourth, and so on, plus the last."""
    kept, stride = [], 1
    for time, frame in enumerate(frames):
        if time % stride == 0:
            kept.append(frame)
        if len(kept) > MAX_FRAMES:
            kept, stride = kept[::2], 2 * stride
    return kept if kept[-1] is frame else [*kept, frame]


def _animation(frames: list[Frame], out: str | Path | None) -> Picture:
    from PIL import Image  # Pillow comes with matplotlib.

    first, *rest = (Image.fromarray(pixels(frame)) for frame in frames)
    durations = [min(400, 6000 // len(frames))] * len(rest) + [1600]  # in milliseconds
    gif = io.BytesIO()
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    if out:
        with replacing(Path(out)) as file:
            file.write(gif.getvalue())
    return Picture("gif", gif.getvalue())


def render(
    source: Any,
    out: str | Path | None = None,
    seed: int = 0,
    beliefs: bool = False,
    task: Any = None,
    partners: Any = None,
    env: str | None = None,
    seat: str | int | None = None,
    view: str | None = None,
    **options: Any,
) -> Picture:
    """Draw one test episode.

    Args:
        source: The policy, as for `evaluate`.
        out: A .gif file for a film, or a .png, .svg or .pdf file for the last frame. A notebook
            needs none.
        seed: Chooses the episode.
        beliefs: Also draw what the agent's classifier believes that its teammates are doing.
        task: The task object, if the run was trained on one. A run folder holds no code.
        partners: The partners to play with, as for `evaluate`.
        env: The task, if `source` is a script or a partner.
        seat: The name or number of the agent that the policy plays among partners.
        view: On foraging, the view that a partner of your own is shown.
        **options: Changes to navigation, as for `evaluate`.

    Returns:
        The film or picture, which a notebook shows. Its `data` attribute holds the bytes.
    """
    if out:
        check_suffix(out, ".gif", *FORMATS)
    arguments = partners, env, seat, view, options.get("agents")
    with open_player(source, seed, task, None, *arguments) as (kind, player):
        believed = beliefs_of(player) if beliefs else None
        if beliefs and not believed:
            raise UserError("this policy has no classifier: --beliefs is for methods like iborm")
        frames = _thinned(kind.film(player, seed, beliefs=believed, **options))
    if out and Path(out).suffix.lower() in FORMATS:
        return picture(_figure(frames[-1]), out)
    return _animation(frames, out)
