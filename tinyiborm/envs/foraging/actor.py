"""Lets a trained method play the lbforaging package."""

from types import SimpleNamespace
from typing import Any

from tinyiborm.common import Array
from tinyiborm.envs.outside.gate import whole_numbers


class PackageActor:
    """Takes lbforaging's tuple of observations, and gives a tuple of actions."""

    def __init__(self, player: Any) -> None:
        self.player = player
        self.reset()

    def reset(self) -> None:
        self.before: Array | None = None

    def __call__(self, observations: Any, infos: Any = None) -> tuple[int, ...]:
        task = self.player.task
        shape = task.rules.players, 3 * (task.rules.foods + task.rules.players)
        now = whole_numbers("lbforaging's observation", observations, shape, -1, 10_000)
        now = now.reshape(1, task.rules.players, -1, 3)
        before, self.before = now if self.before is None else self.before, now
        (actions,) = self.player.policy(SimpleNamespace(observe=lambda: task.view(now, before)))
        return tuple(actions.tolist())
