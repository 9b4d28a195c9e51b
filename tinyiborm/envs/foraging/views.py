"""Builds a player's input from its last two lbforaging observations, and its teammates' moves.

The observations are (E, P, F + P, 3) pieces: first the foods, then the player itself, and then its
teammates. The moves have the shape (E, P, P - 1, 2). A teammate's move is 0 unless the teammate was
in sight both before and after the move.
"""

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.foraging.rules import distances, reordered
from tinyiborm.envs.protocol import Observation

LAST_MOVE = 2  # In the relative view, the first two features of behaviour are the last move.
REACH = 4  # Offsets are exact up to this many cells. Beyond that, only the direction is shown.


def raw(now: Array, before: Array, last_moves: Array) -> Observation:
    """lbforaging's own observation. A teammate's behaviour is its entry now and one step ago."""
    players = now.shape[1]
    foods = now.shape[2] - players
    behaviour = np.concatenate([now, before], -1, dtype=np.float32)[:, :, foods + 1 :]
    return Observation(_numbered(now), behaviour)


def relative(now: Array, before: Array, last_moves: Array) -> Observation:
    """Show positions as offsets. The foods are sorted by their total distance from the team."""
    now, players = now.astype(np.float32, order="F"), now.shape[1]
    foods, team = now[:, :, :-players], now[:, :, -players:]
    seen = team[..., 2:] > 0
    remoteness = np.where(foods[..., 2] > 0, (distances(team, foods) * seen).sum(2), np.inf)
    foods = reordered(foods, remoteness.argsort(kind="stable")).copy("F")

    # Features for each pair of a player and a food, as (E, P, P, F, ...). They are zero if the
    # player or the food is missing.
    present = (foods[:, :, None, :, 2:] > 0) & seen[..., None]
    to_food = (foods[:, :, None, :, :2] - team[..., None, :2]) * present
    beside = (distances(team, foods) == 1)[..., None]
    lifts_alone = (team[..., None, 2:] >= foods[:, :, None, :, 2:]) & present
    food_features = _join(_offset(to_food), beside, lifts_alone).reshape(*team.shape[:3], -1)

    teammates = team[:, :, 1:]
    teammate_features = _join(
        _offset(teammates[..., :2] - team[:, :, :1, :2]), teammates[..., 2:] - 1
    )
    # A teammate that is out of sight has zeros, and a level of -1.
    teammate_features[..., :-1] *= seen[:, :, 1:]
    own = _numbered(
        food_features[:, :, 0],
        foods[..., 2] / 4,
        team[:, :, 0, 2] - 1,
        teammate_features,
        beside[:, :, 1:],
    )
    return Observation(own, _join(last_moves, teammate_features, food_features[:, :, 1:]))


def _offset(cells: Array) -> Array:
    """Encode an offset by its sign and its scaled size.

    The sign is a separate feature, because a difference of one cell can decide the best move.
    """
    return _join(np.sign(cells), (cells / REACH).clip(-1, 1))


def _numbered(*parts: Array) -> Array:
    """Join the parts into one vector for each player, and append its number as a one-hot.

    The number lets two players in the same situation act differently, so that one can give way.
    """
    episodes, players = parts[0].shape[:2]
    numbers = np.broadcast_to(np.eye(players), (episodes, players, players))
    return _join(*(part.reshape(episodes, players, -1) for part in parts), numbers)


def _join(*parts: Array) -> Array:
    return np.concatenate(parts, -1, dtype=np.float32)


VIEWS = {"relative": relative, "raw": raw}
