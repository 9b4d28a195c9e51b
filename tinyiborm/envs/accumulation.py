"""Accumulates an agent's rewards from one of its moves until its next move.

This matters when agents take turns, or leave an episode early. A transition is called open while
its agent has not yet moved again.
"""

from collections.abc import Iterator

import numpy as np

from tinyiborm.common import Array, Arrays


def _where(chosen: Array, these: Array, those: Array) -> Array:
    """`np.where` by an (E, L) mask, for columns of any shape."""
    return np.where(chosen.reshape(*chosen.shape, *[1] * (these.ndim - 2)), these, those)


def _describes_end(name: str) -> bool:
    """Whether a column describes the end of a transition, as opposed to its start."""
    return name.startswith("next_") or name == "teammate_actions"


def _bootstrap_from_teammates(
    joint: Arrays, is_open: Array, goes_on: Array, waiting: Array | bool
) -> Arrays:
    """Let an agent that has left bootstrap from a teammate when the episode is truncated.

    The agent has no observation of its own to bootstrap from. Under the team's reward, every
    agent's value estimates the same return. So the agent's open transition ends in the observation
    of a teammate that is still in the episode.
    """
    has_left = is_open & ~goes_on & goes_on.any(1, keepdims=True)
    if not has_left.any():
        return joint
    # Values are only trained on an agent's own turns, so prefer a teammate whose turn is next.
    teammate = (goes_on * np.where(waiting, 1, 2)).argmax(1)[:, None]
    episodes = np.arange(len(teammate))[:, None]
    ends = {
        name: _where(has_left, column[episodes, teammate], column)
        for name, column in joint.items()
        if _describes_end(name)
    }
    return joint | ends | {"continues": np.maximum(joint["continues"], has_left)}


def _extended(pending: Arrays, joint: Arrays, idle: Array, gamma: float) -> Arrays:
    """Return this step's transitions. For an `idle` agent, extend its open transition instead."""
    discount = np.where(idle, gamma * pending["discount"], 1).astype(np.float32)
    longer = {}
    for name, column in joint.items():
        longer[name] = column if _describes_end(name) else _where(idle, pending[name], column)
    longer["reward"] = np.where(idle, pending["reward"], 0) + discount * joint["reward"]
    longer["continues"] = discount * joint["continues"]
    return longer | {"discount": discount}


def accumulate_rewards(
    steps: Iterator[Arrays], gamma: float, team_reward: bool
) -> Iterator[Arrays]:
    """For each step of `Rollout.joint_transitions`, yield the transitions that it completes.

    A transition lasts from an agent's action until its next action. Under the team's reward, the
    last transition of an agent that leaves lasts until the episode ends, and it bootstraps if a
    teammate's does. `reward` and `continues` include the discounting of the steps in between, so
    that the target r + γ · continues · V(next) stays correct.
    """
    pending: Arrays = {}  # The open transitions are those where this batch's `acting` is true.
    for joint in steps:
        if "acting" not in joint:  # Everyone acts at every step.
            yield joint
            continue
        acting, over, stays = joint["acting"], joint.pop("over"), joint.pop("stays")
        goes_on, may_wait = joint.pop("goes_on"), joint.pop("waiting", True)
        if team_reward and over.any():
            is_open = acting | pending.get("acting", False)
            joint = _bootstrap_from_teammates(joint, is_open & over, goes_on, may_wait)
        stays_open = ~over & np.where(joint["continues"] == 0, team_reward, may_wait)
        if not pending and not (acting & stays_open).any():
            yield joint
            continue

        pending = pending or joint | {
            "acting": np.zeros_like(acting),
            "discount": np.ones(acting.shape),
        }
        idle = pending["acting"] & ~acting
        earlier = pending | {
            "acting": pending["acting"] & acting
        }  # Their agents have just acted again.
        latest = _extended(pending, joint, idle, gamma)
        latest["acting"] = (acting | idle) & ~stays_open
        yield {name: np.concatenate([earlier[name], latest[name]]) for name in joint}

        latest["acting"] = (acting | idle) & stays_open
        pending = {name: column[stays[:, 0]] for name, column in latest.items()}
        if not pending["acting"].any():
            pending = {}
