"""VDN (Sunehag et al., 2018): the team's value is the sum of one utility for each agent.

Each agent acts on its own utility, as in `Dqn`. Only learning looks at the whole team, so a
transition here is a step of all L agents.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.ops import one_hot, pick, row_sum
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.protocol import Rollout, Task, peek
from tinyiborm.methods.base import Config
from tinyiborm.methods.dqn import Dqn, DqnConfig


@dataclass
class VdnConfig(DqnConfig):
    families = DqnConfig.families | {"vdn"}

    # VDN always learns from the team's reward, one step at a time.
    team_reward: ClassVar[bool] = True  # type: ignore[misc]
    n_step: ClassVar[int] = 1  # type: ignore[misc]


class Vdn(Dqn):
    """Value decomposition: the agents' utilities add up to the team's value."""

    config_type: ClassVar[type[Config]] = VdnConfig

    def __init__(self, config: VdnConfig, task: Task) -> None:
        super().__init__(config, task)
        self.replay = Replay(config.replay_size, row_floats=2 * peek(task).own.size)

    def mix(self, params: Arrays, chosen: Array, own: Array) -> Array:
        """The (batch, L) utilities of the chosen actions -> the team's value."""
        return row_sum(chosen)

    def team_value(self, params: Arrays, own: Array, actions: Array, present: Array) -> Array:
        """Q_tot(φ, a). G gives each agent's utilities, and an absent agent has the utility 0."""
        choices = one_hot(np.where(present, actions, -1), self.task.actions)
        return self.mix(params, row_sum(self.g_values(params, own, None) * choices), own)

    def td_target(self, batch: Arrays, z: None) -> Array:
        """y = r + γ max Q_tot. Q_tot rises with each utility, so each agent maximises its own."""
        own, remaining = batch["next_own"], batch["remaining"]
        best = self.g_values(self.params if self.config.double else self.target, own, z).argmax(-1)
        best_next = self.team_value(self.target, own, best, remaining)
        return batch["reward"] + self.config.gamma * (remaining.any(1) * best_next)

    def prediction(self, params: Arrays, batch: Arrays, z: None) -> Array:
        return self.team_value(params, batch["own"], batch["action"], batch["acting"])

    def collect(self, rollout: Rollout) -> Iterator[Arrays]:
        """The team's value passes from step to step, whichever agent acts.

        Only a learner among partners has to add up the rewards of the steps on which it waits.
        """
        if self.task.partners:
            return super().collect(rollout)
        return rollout.joint_transitions(self.explorer(rollout), team_reward=True)

    def experience(self, joint: Arrays) -> Arrays:
        """A row for each episode, which keeps the agents of one step together."""
        acting = joint.get("acting", np.ones(joint["action"].shape, bool))
        # Every agent that acted has this reward.
        team_reward = pick(joint["reward"], acting.argmax(1))
        remaining = joint["continues"] > 0  # This includes an agent that has just joined.
        if "waiting" in joint:
            remaining &= ~joint["waiting"]
        rows = {
            "own": joint["own"],
            "action": joint["action"],
            "acting": acting,
            "reward": self.config.reward_scale * team_reward,
            "next_own": joint["next_own"],
            "remaining": remaining,
        } | {name: joint[name] for name in self.task.replay_columns}
        return {name: column[acting.any(1)] for name, column in rows.items()}
