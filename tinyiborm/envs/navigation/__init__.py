"""The paper's task: N agents must end on N different targets. Rules: docs/task.md."""

from tinyiborm.envs.navigation.task import Navigation

__all__ = ["Navigation"]
