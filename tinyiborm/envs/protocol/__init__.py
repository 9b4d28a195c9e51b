"""How a method meets a task: what a task is, and how its episodes are played."""

from tinyiborm.envs.protocol.rollout import Rollout, by_learner, stack
from tinyiborm.envs.protocol.task import (
    Observation,
    Policy,
    Step,
    Task,
    masked,
    peek,
    random_actions,
)

__all__ = [
    "Observation",
    "Policy",
    "Rollout",
    "Step",
    "Task",
    "by_learner",
    "masked",
    "peek",
    "random_actions",
    "stack",
]
