"""The map of the agents and targets that each agent reconstructs from its own observation."""

from typing import NamedTuple

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation.layouts import distances
from tinyiborm.envs.navigation.views import SCALE
from tinyiborm.envs.protocol import Observation

SQUARE = 1 / 8  # A map is a grid, whose squares have this side in metres.
NUDGE = 0.0017  # This offset, in metres, keeps the squares' edges off round numbers such as 1/16.


class Maps(NamedTuple):
    """The M distinct maps of (E, L) observers. A whole team nearly always has the same map."""

    points: Array  # (3, M, N, 2), in metres: the agents, where they were a step ago, the targets
    mine: Array  # (E, L) the map that each observer drew
    me: Array  # (E, L) which of that map's agents is the observer
    last_pick: Array  # (E, L) the observer's last pick, or -1 before its first pick


def pair_table(agents: Array, before: Array, targets: Array) -> Array:
    """Three features for each pair of an agent and a target, as (E, N, N, 3), in metres.

    They are the distance, the decrease in that distance during the last step, and the length of the
    agent's last step.
    """
    now, then = distances(agents, targets), distances(before, targets)
    stride = np.linalg.norm(agents - before, axis=-1, keepdims=True)
    return np.stack(np.broadcast_arrays(now, then - now, stride), -1, dtype=np.float32)


def draw_maps(seen: Observation, numbers: Array) -> Maps:
    """Each of the (E, L) observers draws a map from its own observation and number alone.

    Observations are rounded to float32, each in its own frame, so no two agents see quite the same
    distances. Measuring from the first target, and snapping to a grid, gives them all the very
    same map, unless a point lies on the edge of one of its squares.
    """
    picked = seen.own[..., -seen.behaviour.shape[2] - 1 :] > 0  # (E, L, N), one-hot
    points = _points_around_me(seen, numbers, picked)
    points = ((points - points[:, 2:, :1] + NUDGE) / SQUARE).round().astype(int) * SQUARE
    now, before, targets = points.swapaxes(0, 1)

    # An agent that has jumped onto a target can't see how far it came, so no map shows that.
    on_target = (distances(now, targets) == 0).any(-1)
    before[on_target] = now[on_target]

    # Sort the agents by x, then y. At the start, agents in the same square stay in the order of
    # their numbers.
    order = np.lexsort((now[..., 1], now[..., 0]))
    points[:, :2] = np.take_along_axis(points[:, :2], order[:, None, :, None], axis=2)
    me = (order == numbers.reshape(-1, 1)).argmax(-1)

    # Equal maps lead to equal plans, so each distinct map is kept only once.
    drawn: dict[bytes, int] = {}
    mine = np.array([drawn.setdefault(one.tobytes(), len(drawn)) for one in points])
    _, first = np.unique(mine, return_index=True)
    return Maps(
        points=points[first].swapaxes(0, 1),
        mine=mine.reshape(numbers.shape),
        me=me.reshape(numbers.shape),
        last_pick=np.where(picked.any(-1), picked.argmax(-1), -1),
    )


def _points_around_me(seen: Observation, numbers: Array, picked: Array) -> Array:
    """The points of each observer's map, relative to the observer, as (E · L, 3, N, 2).

    The observer puts itself among its teammates, at the index of its own number.
    """
    n = picked.shape[-1]
    targets = SCALE * seen.own[..., : 2 * n].astype(float).reshape(-1, n, 2)
    teammates = SCALE * seen.behaviour[..., 2 * n : 2 * n + 4].astype(float).reshape(-1, 2, 2)
    team = np.zeros((len(targets), n, 2, 2))  # (observer, agent, now or before, x or y)
    is_me = np.arange(n) == numbers.reshape(-1, 1)
    team[~is_me] = teammates
    # The observer is at (0, 0), and was a metre farther from the target that it picked.
    ahead = targets.sum(1, where=picked.reshape(-1, n, 1))
    team[is_me, 1] = -ahead / np.maximum(np.linalg.norm(ahead, axis=-1, keepdims=True), 1)
    return np.stack([team[:, :, 0], team[:, :, 1], targets], axis=1)
