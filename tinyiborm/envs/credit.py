"""Credits an action with what is earned while its agent waits for a turn, or after it has left."""

from collections.abc import Iterator

import numpy as np

from tinyiborm.common import Array, Arrays


def _where(chosen: Array, these: Array, those: Array) -> Array:
    """`np.where` by an (E, L) mask, for columns of any shape."""
    return np.where(chosen.reshape(*chosen.shape, *[1] * (these.ndim - 2)), these, those)


def _extended(held: Arrays, joint: Arrays, idle: Array, gamma: float) -> Arrays:
    """This step's transitions. Where an agent is `idle`, its held one grows by a step instead."""
    discount = np.where(idle, gamma * held["discount"], 1).astype(np.float32)
    longer = {}
    for name, column in joint.items():
        is_of_the_end = name.startswith("next_") or name == "teammate_actions"
        longer[name] = column if is_of_the_end else _where(idle, held[name], column)
    longer["reward"] = np.where(idle, held["reward"], 0) + discount * joint["reward"]
    longer["continues"] = discount * joint["continues"]
    return longer | {"discount": discount}


def credited(steps: Iterator[Arrays], gamma: float, team_reward: bool) -> Iterator[Arrays]:
    """For each of `Rollout.joint_transitions`, the transitions that are complete after it.

    A transition reaches from an agent's action to its next one. Under the team's reward, the last
    one of an agent that leaves reaches to the episode's end. `reward` and `continues` carry the
    discount of the steps between, so that r + γ · continues · V(next) stays right.
    """
    held: Arrays = {}  # the transitions that are still open, as marked by their `acting`
    for joint in steps:
        if "acting" not in joint:  # Everyone acts at every step.
            yield joint
            continue
        acting, over, stays = joint["acting"], joint.pop("over"), joint.pop("stays")
        may_wait = joint.pop("waiting", True)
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
