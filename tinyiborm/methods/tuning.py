"""What the Q-learners' configs change on the built-in tasks. docs/presets.md gives the reasons."""

from typing import Any

from tinyiborm.common import UserError

Changes = dict[str, Any]

REPLAY_BYTES = 100_000_000  # Large observations get a shorter replay.

NAVIGATION = {
    "episodes": 10_000,
    "double": False,
    "epsilon": 0.0,
    "exploration": 0.0,
    "side_by_side": 10,
    "learning_rate": 0.005,
    "anneal": 1.0,
    "gamma": 0.6,
    "reward_scale": 1.0,
    "target_rate": 0.01,
    "batch_size": 32,
    "hidden1": 300,
    "hidden2": 200,
}
FORAGING = {
    "steps": 1_000_000,
    "team_reward": True,
    "gamma": 0.9,
    "double": True,
    "epsilon": 0.05,
    "exploration": 0.1,
    "learning_rate": 0.003,
    "anneal": 1.0,
    "reward_scale": 10.0,
    "target_rate": 0.1,
    "batch_size": 256,
    "replay_size": 50_000,
    "update_every": 128,
    "warmup": 2000,
    "hidden1": 64,
    "hidden2": 64,
}
# The network has to work offsets out for itself, which takes more units and more updates.
RAW_FORAGING = FORAGING | {
    "learning_rate": 0.0015,
    "reward_scale": 100.0,
    "replay_size": 400_000,
    "update_every": 24,
    "hidden1": 128,
    "hidden2": 128,
}

PAPER = {
    "learning_rate": 0.01,
    "anneal": 0.0,
    "gamma": 1.0,
    "target_rate": 0.001,
    "batch_size": 32,
    "replay_size": 1500,
    "update_every": 5,
    "side_by_side": 1,
    "hidden1": 300,
    "hidden2": 200,
    "code_activation": "relu",
}
FAST = {
    "hidden1": 128,
    "hidden2": 64,
    "side_by_side": 20,
    "batch_size": 64,
    "replay_size": 1200,
    "learning_rate": 0.004,
    "gamma": 0.4,
    "reward_scale": 0.3,
    "target_rate": 0.1,
    "code_scale": 0.3,
    "epsilon": 0.002,  # Without it, a small network may write off one target for good.
}
FAST_FOR_THREE = {
    "hidden1": 64,
    "hidden2": 64,
    "side_by_side": 100,
    "batch_size": 128,
    "replay_size": 2000,
    "learning_rate": 0.015,
    "gamma": 0.25,
    "code_scale": 0.03,
    "epsilon": 0.01,
}
# A larger team is slower to find a convention. These changes hasten that.
FAST_FOR_SIX = FAST | {"replay_size": 1500, "gamma": 0.5, "code_scale": 0.5, "lambda1": 3.0}
FAST_FOR_SEVEN = FAST | {
    "side_by_side": 30,
    "replay_size": 2500,
    "learning_rate": 0.0035,
    "anneal": 0.5,
    "gamma": 0.6,
    "code_scale": 1.0,
    "lambda1": 1.0,
}
FAST_BY_TEAM = {
    3: FAST_FOR_THREE | {"update_every": 28},
    4: FAST | {"update_every": 12},
    5: FAST | {"update_every": 8},
    6: FAST_FOR_SIX | {"update_every": 6},
    7: FAST_FOR_SEVEN | {"update_every": 9},
}


def q_learning(kind: Any, config: Any) -> Changes:
    if kind.name == "navigation":
        team = min(kind.agents, 7)  # These give 200 steps of replay, and 25 new rows an update.
        return NAVIGATION | {"replay_size": 200 * team, "update_every": round(25 / team)}
    changes: Changes = {"replay_size": config.replay_size}
    if kind.name == "foraging":
        changes = RAW_FORAGING if kind.view == "raw" else FORAGING
        changes = changes | {"side_by_side": kind.side_by_side}
    room = REPLAY_BYTES // (kind.transition_bytes * max(1, config.history))
    return changes | {"replay_size": min(changes["replay_size"], room)}


def preset(name: str, kind: Any) -> Changes:
    if name != "fast":
        return PAPER if name == "paper" else {}
    if kind.name != "navigation":
        raise UserError(f"--preset fast is for navigation; {kind.env} has its own defaults")
    return FAST_BY_TEAM[min(max(kind.agents, 3), 7)]


def too_many_agents(kind: Any, most: int) -> str:
    """A warning, for a method that is known to learn navigation with `most` agents at most."""
    if kind.name != "navigation" or kind.strangers or kind.agents <= most:
        return ""
    better = "iborm learns this task" if kind.agents <= 8 else "iborm-set learns teams of up to 50"
    return f"with {kind.agents} agents this method seldom learns, if at all. --algo {better}."
