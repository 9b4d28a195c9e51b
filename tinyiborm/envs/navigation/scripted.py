"""Hand-written navigation policies. They are baselines: no method calls or imitates them."""

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation.layouts import distances
from tinyiborm.envs.navigation.rules import World
from tinyiborm.envs.protocol import Policy


def rank(task: World) -> Array:
    """Agent k takes target k."""
    return task.learners


def nearest(task: World) -> Array:
    return task.of_learners(distances(task.positions, task.targets).argmin(-1))


def random(task: World) -> Array:
    return task.rng.integers(task.agents, size=task.learners.shape)


def optimal(task: World) -> Array:
    """Follow the best fixed assignment. Among strangers, this policy knows the free target."""
    return task.of_learners(task.picks if task.time else task.best_assignment())


def sinkhorn(task: World) -> Array:
    """Rescale exp(-d²/2) until rows and columns sum to 1, and take each row's largest entry."""
    cost = distances(task.positions, task.targets) ** 2 / 2
    kernel = np.exp(-np.minimum(cost - cost.min(-1, keepdims=True), 300))
    column_scale = np.ones((len(cost), task.agents, 1))
    for _ in range(500):
        column_scale = 1 / (kernel.mT @ (1 / (kernel @ column_scale)))
    return task.of_learners((kernel * column_scale.mT).argmax(-1))


SCRIPTED: dict[str, Policy] = {p.__name__: p for p in (rank, nearest, random, optimal, sinkhorn)}
