"""What the Q-learners' configs change on the built-in tasks. docs/presets.md gives the reasons."""

from typing import Any

from tinyiborm.common import UserError

Changes = dict[str, Any]

REPLAY_BYTES = 100_000_000  # Large observations get a shorter replay.

# The columns are for navigation, for foraging's two views, and for --preset paper. None changes
# nothing. On the raw view, the network has to work offsets out for itself, and needs to be larger.
# fmt: off
TABLE = {
    "":                ("navigation", "relative", "raw",     "paper"),
    "episodes":        (10_000,       None,       None,      None),
    "steps":           (None,         1_000_000,  1_000_000, None),
    "side_by_side":    (10,           None,       None,      1),
    "team_reward":     (False,        True,       True,      None),
    "double":          (False,        True,       True,      None),
    "epsilon":         (0.0,          0.05,       0.05,      None),
    "exploration":     (0.0,          0.1,        0.1,       None),
    "learning_rate":   (0.005,        0.003,      0.0015,    0.01),
    "anneal":          (1.0,          1.0,        1.0,       0.0),
    "gamma":           (0.6,          0.9,        0.9,       1.0),
    "reward_scale":    (1.0,          10.0,       100.0,     None),
    "target_rate":     (0.01,         0.1,        0.1,       0.001),
    "batch_size":      (32,           256,        256,       32),
    "replay_size":     (None,         50_000,     400_000,   1500),
    "update_every":    (None,         128,        24,        5),
    "warmup":          (200,          2000,       2000,      None),
    "hidden1":         (300,          64,         128,       300),
    "hidden2":         (200,          64,         128,       200),
    "code_activation": (None,         None,       None,      "relu"),
}
# By the team's size. With no ε, a small network may write off one target for good.
FAST = {
    "":              (3,     4,     5,     6,     7),
    "side_by_side":  (100,   20,    20,    20,    30),
    "epsilon":       (0.01,  0.002, 0.002, 0.002, 0.002),
    "learning_rate": (0.015, 0.004, 0.004, 0.004, 0.0035),
    "anneal":        (None,  None,  None,  None,  0.5),
    "gamma":         (0.25,  0.4,   0.4,   0.5,   0.6),
    "reward_scale":  (None,  0.3,   0.3,   0.3,   0.3),
    "target_rate":   (None,  0.1,   0.1,   0.1,   0.1),
    "batch_size":    (128,   64,    64,    64,    64),
    "replay_size":   (2000,  1200,  1200,  1500,  2500),
    "update_every":  (28,    12,    8,     6,     9),
    "hidden1":       (64,    128,   128,   128,   128),
    "hidden2":       (64,    64,    64,    64,    64),
    "code_scale":    (0.03,  0.3,   0.3,   0.5,   1.0),
    "lambda1":       (None,  None,  None,  3.0,   1.0),
}
# fmt: on


def _column(table: dict[str, tuple], heading: str | int) -> Changes:
    place = table[""].index(heading)
    return {name: row[place] for name, row in table.items() if name and row[place] is not None}


def q_learning(kind: Any, config: Any) -> Changes:
    if kind.name == "navigation":
        team = min(kind.agents, 7)  # These give 200 steps of replay, and 25 new rows an update.
        sizes = {"replay_size": 200 * team, "update_every": round(25 / team)}
        return _column(TABLE, "navigation") | sizes
    changes: Changes = {"replay_size": config.replay_size}
    if kind.name == "foraging":
        changes = _column(TABLE, kind.view) | {"side_by_side": kind.side_by_side}
    room = REPLAY_BYTES // (kind.transition_bytes * max(1, config.history))
    return changes | {"replay_size": min(changes["replay_size"], room)}


def preset(name: str, kind: Any) -> Changes:
    if name != "fast":
        return _column(TABLE, "paper") if name == "paper" else {}
    if kind.name != "navigation":
        raise UserError(f"--preset fast is for navigation; {kind.env} has its own defaults")
    return _column(FAST, min(max(kind.agents, 3), 7))


def too_many_agents(kind: Any, most: int) -> str:
    """A warning, for a method that is known to learn navigation with `most` agents at most."""
    if kind.name != "navigation" or kind.strangers or kind.agents <= most:
        return ""
    better = "iborm learns this task" if kind.agents <= 8 else "iborm-set learns teams of up to 50"
    return f"with {kind.agents} agents this method seldom learns, if at all. --algo {better}."


def limited_sight(kind: Any, history: int) -> str:
    """A warning, for a method that is known to forage badly when it can't see the whole board."""
    if kind.name != "foraging" or not kind.rules.sight or history:
        return ""
    return "with no --history this method leaves much of the food. --algo ppo learns this task."
