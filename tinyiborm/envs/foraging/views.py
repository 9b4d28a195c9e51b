"""What a learner sees: its own last two lbforaging observations, its number, and teammates' moves.

The observations come as (E, P, F + P, 3) pieces: the foods, then me, then my teammates. The moves
are (E, P, P - 1, 2), and 0 for a teammate that wasn't in sight both before and after its move.
"""

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.foraging.rules import distances, reordered
from tinyiborm.envs.protocol import Observation

LAST_MOVE = 2  # the relative behaviour begins with this many features, which give the last move
REACH = 4  # offsets are exact up to this many cells; beyond it, only the direction matters


def raw(now: Array, before: Array, last_moves: Array) -> Observation:
    """The observation as it is. A teammate's behaviour is its entry, now and a step ago."""
    players = now.shape[1]
    foods = now.shape[2] - players
    behaviour = np.concatenate([now, before], -1, dtype=np.float32)[:, :, foods + 1 :]
    return Observation(_numbered(now), behaviour)


def relative(now: Array, before: Array, last_moves: Array) -> Observation:
    """Everything as an offset, with the foods that are nearest to the whole team first."""
    now, players = now.astype(np.float32, order="F"), now.shape[1]
    foods, team = now[:, :, :-players], now[:, :, -players:]
    seen = team[..., 2:] > 0
    remoteness = np.where(foods[..., 2] > 0, (distances(team, foods) * seen).sum(2), np.inf)
    foods = reordered(foods, remoteness.argsort(kind="stable")).copy("F")

    # How each player stands to each food: (E, P, P, F, ...), and zeros if either is missing.
    present = (foods[:, :, None, :, 2:] > 0) & seen[..., None]
    to_food = (foods[:, :, None, :, :2] - team[..., None, :2]) * present
    beside = (distances(team, foods) == 1)[..., None]
    lifts_alone = (team[..., None, 2:] >= foods[:, :, None, :, 2:]) & present
    prospects = _join(_offset(to_food), beside, lifts_alone).reshape(*team.shape[:3], -1)

    teammates = team[:, :, 1:]
    whereabouts = _join(_offset(teammates[..., :2] - team[:, :, :1, :2]), teammates[..., 2:] - 1)
    whereabouts[..., :-1] *= seen[:, :, 1:]  # which leaves a level of -1 to mark one out of sight
    own = _numbered(
        prospects[:, :, 0],
        foods[..., 2] / 4,
        team[:, :, 0, 2] - 1,
        whereabouts,
        beside[:, :, 1:],
    )
    return Observation(own, _join(last_moves, whereabouts, prospects[:, :, 1:]))


def _offset(cells: Array) -> Array:
    """The direction is given apart, since one cell's difference decides the move."""
    return _join(np.sign(cells), (cells / REACH).clip(-1, 1))


def _numbered(*parts: Array) -> Array:
    """One vector for each player. Its one-hot number lets equals give way to one another."""
    episodes, players = parts[0].shape[:2]
    numbers = np.broadcast_to(np.eye(players), (episodes, players, players))
    return _join(*(part.reshape(episodes, players, -1) for part in parts), numbers)


def _join(*parts: Array) -> Array:
    return np.concatenate(parts, -1, dtype=np.float32)


VIEWS = {"relative": relative, "raw": raw}
