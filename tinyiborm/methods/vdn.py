"""VDN (Sunehag et al., 2018): the team's value is the sum of one utility for each agent.

Each agent acts on its own utility, as in `Dqn`. Only learning looks at the whole team, so a
transition here is a step of all L agents.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.ops import one_hot, row_sum, squared_error
from tinyiborm.engine.optim import soft_update
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.protocol import Task, masked, peek
from tinyiborm.methods.base import Config
from tinyiborm.methods.smadqn import Dqn, SmadqnConfig


@dataclass
class VdnConfig(SmadqnConfig):
    team_reward: bool = field(default=True, init=False)
    hindsight: bool = field(default=False, init=False)

    def defaults(self, kind: Kind) -> dict[str, Any]:
        return super().defaults(kind) | kind.defaults("team q-learning")


class Vdn(Dqn):
    """Value decomposition: the agents' utilities add up to the team's value."""

    config_type: ClassVar[type[Config]] = VdnConfig

    def __init__(self, config: VdnConfig, task: Task) -> None:
        super().__init__(config, task)
        self.replay = Replay(config.replay_size, row_floats=2 * peek(task).own.size)

    def utilities(self, params: Arrays, own: Array) -> Array:
        """Q_i(φ_i, ·), as (..., L, actions)."""
        return masked(self.task, own, self.decision(params["decision"], own))

    def mix(self, params: Arrays, chosen: Array, own: Array) -> Array:
        """The (batch, L) utilities of the chosen actions -> the team's value."""
        return row_sum(chosen)

    def team_value(self, params: Arrays, own: Array, actions: Array, present: Array) -> Array:
        """Q_tot(φ, a). An agent that is absent has the utility 0."""
        choices = one_hot(np.where(present, actions, -1), self.task.actions)
        return self.mix(params, row_sum(self.utilities(params, own) * choices), own)

    def team_target(self, batch: Arrays) -> Array:
        """y = r + γ max Q_tot. It rises with each utility, so each agent maximises its own."""
        own, remaining = batch["next_own"], batch["remaining"]
        best = self.utilities(self.params if self.config.double else self.target, own).argmax(-1)
        best_next = self.team_value(self.target, own, best, remaining)
        return batch["reward"] + self.config.gamma * (remaining.any(1) * best_next)

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        y = self.team_target(batch)

        def objective(params: Arrays) -> Arrays:
            value = self.team_value(params, batch["own"], batch["action"], batch["acting"])
            td_loss = squared_error(value, y)
            return {"loss": self.config.lambda1 * td_loss, "td_loss": td_loss}

        terms, grads = differentiate(objective, self.params)
        self.optimizer.step(self.params, grads, learning_rate)
        soft_update(self.target, self.params, self.config.target_rate)
        return terms

    def experience(self, joint: Arrays) -> Arrays:
        """A row for each episode, which keeps the agents of one step together."""
        acting = joint.get("acting", np.ones(joint["action"].shape, bool))
        return {
            "own": joint["own"],
            "action": joint["action"],
            "acting": acting,
            "reward": self.config.reward_scale * joint["reward"][:, 0],  # each holds the team's
            "next_own": joint["next_own"],
            "remaining": acting & (joint["continues"] > 0),
        }
