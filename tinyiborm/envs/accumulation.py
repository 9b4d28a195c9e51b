"""Credits an action with what is earned while its agent waits for a turn, or after it has left."""

from collections.abc import Iterator

import numpy as np

from tinyiborm.common import Array, Arrays


def _where(chosen: Array, these: Array, those: Array) -> Array:
    """`np.where` by an (E, L) mask, for columns of any shape."""
    return np.where(chosen.reshape(*chosen.shape, *[1] * (these.ndim - 2)), these, those)


def _is_of_the_end(name: str) -> bool:
    """Whether a column describes where a transition ends."""
    return name.startswith("next_") or name == "teammate_actions"


def _with_stand_ins(joint: Arrays, is_open: Array, goes_on: Array, waiting: Array | bool) -> Arrays:
    """At a time limit, an agent that has left has no observation to bootstrap from. So its open
    transition ends in the observation of a teammate that goes on, whose value is the team's too."""
    has_left = is_open & ~goes_on & goes_on.any(1, keepdims=True)
    if not has_left.any():
        return joint
    # Values are learned where an agent is to move, so a teammate that is to move comes first.
    teammate = (goes_on * np.where(waiting, 1, 2)).argmax(1)[:, None]
    episodes = np.arange(len(teammate))[:, None]
    ends = {
        name: _where(has_left, column[episodes, teammate], column)
        for name, column in joint.items()
        if _is_of_the_end(name)
    }
    return joint | ends | {"continues": np.maximum(joint["continues"], has_left)}


def _extended(held: Arrays, joint: Arrays, idle: Array, gamma: float) -> Arrays:
    """This step's transitions. Where an agent is `idle`, its held one grows by a step instead."""
    discount = np.where(idle, gamma * held["discount"], 1).astype(np.float32)
    longer = {}
    for name, column in joint.items():
        longer[name] = column if _is_of_the_end(name) else _where(idle, held[name], column)
    longer["reward"] = np.where(idle, held["reward"], 0) + discount * joint["reward"]
    longer["continues"] = discount * joint["continues"]
    return longer | {"discount": discount}


def accumulate_rewards(
    steps: Iterator[Arrays], gamma: float, team_reward: bool
) -> Iterator[Arrays]:
    """For each of `Rollout.joint_transitions`, the transitions that are complete after it.

    A transition reaches from an agent's action to its next one. Under the team's reward, the last
    one of an agent that leaves reaches to the episode's end, and bootstraps if a teammate does.
    `reward` and `continues` carry the discount of the steps between, so that
    r + γ · continues · V(next) stays right.
    """
    held: Arrays = {}  # the transitions that are still open, as marked by their `acting`
    for joint in steps:
        if "acting" not in joint:  # Everyone acts at every step.
            yield joint
            continue
        acting, over, stays = joint["acting"], joint.pop("over"), joint.pop("stays")
        goes_on, may_wait = joint.pop("goes_on"), joint.pop("waiting", True)
        if team_reward and over.any():
            is_open = acting | held.get("acting", False)
            joint = _with_stand_ins(joint, is_open & over, goes_on, may_wait)
        stays_open = ~over & np.where(joint["continues"] == 0, team_reward, may_wait)
        if not held and not (acting & stays_open).any():
            yield joint
            continue

        held = held or joint | {"acting": np.zeros_like(acting), "discount": np.ones(acting.shape)}
        idle = held["acting"] & ~acting
        earlier = held | {"acting": held["acting"] & acting}  # Their agents have just acted again.
        latest = _extended(held, joint, idle, gamma)
        latest["acting"] = (acting | idle) & ~stays_open
        yield {name: np.concatenate([earlier[name], latest[name]]) for name in joint}

        latest["acting"] = (acting | idle) & stays_open
        held = {name: column[stays[:, 0]] for name, column in latest.items()}
        if not held["acting"].any():
            held = {}
