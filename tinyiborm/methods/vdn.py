"""VDN (Sunehag et al., 2018): the team's value is the sum of one utility for each agent.

Each agent acts on its own utility, as in `Dqn`. Only learning looks at the whole team, so a
transition here is a step of all L agents.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.ops import one_hot, row_sum
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.protocol import Task, peek
from tinyiborm.methods import tuning
from tinyiborm.methods.base import Config
from tinyiborm.methods.dqn import Dqn, DqnConfig

# Steps that are large beside the rewards shake a team out of conventions that avoid conflicts but
# never arrive.
NAVIGATION = {
    "learning_rate": 0.012,
    "reward_scale": 0.02,
    "anneal": 0.7,
    "gamma": 0.3,
    "target_rate": 0.1,
    "batch_size": 16,
    "replay_size": 200,
    "hidden1": 128,
    "hidden2": 128,
    "mixer_size": 8,
}


@dataclass
class VdnConfig(DqnConfig):
    team_reward: ClassVar[bool] = True  # type: ignore[misc]  # Here it is no choice.

    def tuned(self, kind: Any) -> dict[str, Any]:
        if kind.name == "navigation":
            return NAVIGATION if self.preset == "stable" else {}
        if kind.name != "foraging":
            return {}
        # A team's transition holds one for each player, so this gives a team as much data.
        alone = tuning.q_learning(kind, self)
        team = {name: alone[name] // kind.rules.players for name in ("batch_size", "replay_size")}
        return team | ({} if kind.view == "raw" else {"learning_rate": 0.01})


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
        """y = r + γ max Q_tot. It rises with each utility, so each agent maximises its own."""
        own, remaining = batch["next_own"], batch["remaining"]
        best = self.g_values(self.params if self.config.double else self.target, own, z).argmax(-1)
        best_next = self.team_value(self.target, own, best, remaining)
        return batch["reward"] + self.config.gamma * (remaining.any(1) * best_next)

    def prediction(self, params: Arrays, batch: Arrays, z: None) -> Array:
        return self.team_value(params, batch["own"], batch["action"], batch["acting"])

    def experience(self, joint: Arrays) -> Arrays:
        """A row for each episode, which keeps the agents of one step together."""
        return {
            "own": joint["own"],
            "action": joint["action"],
            "acting": joint.get("acting", np.ones(joint["action"].shape, bool)),
            "reward": self.config.reward_scale * joint["reward"][:, 0],  # Each holds the team's.
            "next_own": joint["next_own"],
            "remaining": joint["continues"] > 0,  # That includes an agent who has just joined.
        }
