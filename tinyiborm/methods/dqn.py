"""Independent Q-learning (IQL): each agent runs DQN (Mnih et al., 2015), on one shared network.

The Q-network is called G, as in IBORM's paper, and line numbers are those of that paper's
Algorithm 1. The other Q-learners extend this class. Some of them show G a latent code z of what
teammates do, so the functions of an update pass a `z` along. In plain DQN, z is None.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import pick, squared_error
from tinyiborm.engine.optim import Adam, RMSProp, annealed, soft_update
from tinyiborm.engine.replay import Replay
from tinyiborm.envs import protocol
from tinyiborm.envs.accumulation import accumulate_rewards
from tinyiborm.envs.protocol import Observation, Rollout, Task, by_learner, masked, peek
from tinyiborm.methods.base import Config, LearnerConfig, Method, Rows, TargetSettings, setting
from tinyiborm.methods.exploration import Act, repeating
from tinyiborm.methods.returns import multi_step

# This weight makes the loss as large as IBORM's TD term. Adam is almost unaffected by the factor.
TD_WEIGHT = 10.0


@dataclass
class DqnConfig(TargetSettings, LearnerConfig):
    families = LearnerConfig.families | {"dqn", "preset"}

    preset: str = setting("stable", "The set of defaults to start from.", "stable", "paper", "fast")
    double: bool = setting(True, "Use double Q-learning (van Hasselt et al., 2016).")
    epsilon: float = setting(0.05, "Chance of a random action in training.", 0, 1)
    exploration: float = setting(0.3, "Share of the run over which ε falls from 1.", 0, 1)
    repeat_actions: bool = setting(False, "Also explore by repeating a random action: εz-greedy.")
    optimizer: str = setting(
        "adam", "The optimiser. IBORM's authors use rmsprop.", "adam", "rmsprop"
    )
    init: str = setting("he", "First weights. The authors draw N(0, 0.3²).", "he", "authors")
    gamma: float = 0.95
    anneal: float = 0.5
    hidden1: int = 128


class Dqn(Method):
    """Independent Q-learning (IQL), which is shown nothing of its teammates' behaviour."""

    config_type: ClassVar[type[Config]] = DqnConfig
    config: DqnConfig
    saved = (*Method.saved, "target", "optimizer", "replay", "steps")
    losses: tuple[str, ...] = ("td_loss",)
    columns: tuple[str, ...] = ("own", "action", "reward", "continues", "next_own")  # in the replay

    def __init__(self, config: DqnConfig, task: Task) -> None:
        super().__init__(config, task)
        self.total, self.unit = config.length()
        self.steps, self.params, seen = 0, {}, peek(task)
        self.decision = MLP(self.build_inputs(seen), config.hidden1, config.hidden2, task.actions)
        self.params["decision"] = self.decision.init(self.rng)
        if config.init == "authors":
            for weights, bias in self.decision.layers(self.params["decision"]):
                weights[:], bias[:] = self.rng.normal(0, 0.3, weights.shape), 0.1
        self.target = {"decision": self.params["decision"].copy()}
        self.optimizer = (Adam if config.optimizer == "adam" else RMSProp)(self.params)
        sizes = {name: part[0, 0].size for name, part in seen._asdict().items()}
        row_floats = sum(sizes.get(name.removeprefix("next_"), 0) for name in self.columns)
        self.replay = Replay(config.replay_size, row_floats)

    @property
    def shown(self) -> str:
        return "nothing"

    def build_inputs(self, seen: Observation) -> int:
        """Set up whatever comes before the network G, and return how many numbers G reads."""
        return seen.own.shape[-1]

    def g_values(self, params: Arrays, own: Array, z: Any) -> Array:
        """G(φ, z, ·): a value for each action, given the agent's own observation φ."""
        return masked(self.task, own, self.decision(params["decision"], own, z))

    def act(self, seen: Observation) -> Array:
        """Line 7: each agent takes the action with the highest value."""
        return self.g_values(self.params, seen.own, None).argmax(-1)

    def policy(self, task: Task) -> Array:
        return self.act(task.observe())

    def epsilon(self) -> float:
        """The chance of a random action, which falls from 1 early in the run."""
        config = self.config
        falling = 1 - self.progress() / config.exploration if config.exploration else 0
        return config.epsilon + (1 - config.epsilon) * max(0, falling)

    def explore(self, seen: Observation) -> Array:
        """ε-greedy. IBORM's paper has ε = 0, and explores only while untried actions look best."""
        greedy, epsilon = self.act(seen), self.epsilon()
        if not epsilon:
            return greedy
        random = protocol.random_actions(self.task, seen.own, self.rng)
        return np.where(self.rng.random(greedy.shape) < epsilon, random, greedy)

    def explorer(self, rollout: Rollout) -> Act:
        """The function that chooses the actions of this rollout."""
        if self.config.repeat_actions:
            return repeating(self.explore, self.epsilon, rollout, self.rng)
        return self.explore

    def td_target(self, batch: Arrays, z: Any) -> Array:
        """y = r + γ max G_target(φᵗ⁺¹, zᵗ⁺¹, ·), or just r at a termination."""
        values = self.g_values(self.target, batch["next_own"], z)
        chooser = self.g_values(self.params, batch["next_own"], z) if self.config.double else values
        best_next = pick(values, chooser.argmax(-1))
        return batch["reward"] + self.config.gamma * batch["continues"] * best_next

    def prediction(self, params: Arrays, batch: Arrays, z: Any) -> Array:
        """G(φᵗ, z, aᵗ): the value of the action that was taken."""
        return pick(self.g_values(params, batch["own"], z), batch["action"])

    def td_loss(self, params: Arrays, batch: Arrays, z: Any, y: Array) -> Array:
        """The temporal-difference loss, which is IBORM's equation (7)."""
        return squared_error(self.prediction(params, batch, z), y)

    def loss(self, params: Arrays, batch: Arrays, z: Any, y: Array) -> Arrays:
        td_loss = self.td_loss(params, batch, z, y)
        return {"loss": TD_WEIGHT * td_loss, "td_loss": td_loss}

    def objective(self, params: Arrays, batch: Arrays) -> Arrays:
        return self.loss(params, batch, None, self.td_target(batch, None))

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        terms, grads = differentiate(lambda params: self.objective(params, batch), self.params)
        self.optimizer.step(self.params, grads, learning_rate)  # line 15
        soft_update(self.target, self.params, self.config.target_rate)  # line 16
        return terms

    def experience(self, joint: Arrays) -> Arrays:
        """One step's (E, L, ...) transitions as the replay keeps them: a row for each learner."""
        kept = *self.columns, "acting", *self.task.replay_columns
        rows = by_learner({name: column for name, column in joint.items() if name in kept})
        return rows | {"reward": self.config.reward_scale * rows["reward"]}

    def collect(self, rollout: Rollout) -> Iterator[Arrays]:
        """Lines 7 and 8: play, and yield the transitions of each step."""
        config = self.config
        steps = rollout.joint_transitions(self.explorer(rollout), config.team_reward)
        steps = accumulate_rewards(steps, config.gamma, config.team_reward)
        return multi_step(steps, config.n_step, config.gamma)

    def progress(self) -> float:
        return (self.steps if self.unit == "steps" else self.done) / self.total

    def train(self) -> Rows:
        """Algorithm 1, with one policy and one replay shared by all agents."""
        config = self.config
        while self.done < self.total:
            rollout = self.start_rollout(config.side_by_side, self.replay.columns)  # line 5
            steps_before, updates = self.steps, []
            for joint in self.collect(rollout):
                self.replay.add(**self.experience(joint))  # line 9
                self.steps = steps_before + int(rollout.steps.sum())
                learning_rate = annealed(config.learning_rate, self.progress(), config.anneal)
                due = (self.steps - config.warmup) // config.update_every
                while self.optimizer.steps < due and len(self.replay):
                    batch = self.replay.sample(self.rng, config.batch_size)  # line 11
                    batch["reward"] /= self.task.largest_return
                    updates.append(self.update(batch, learning_rate))  # lines 12 to 16
                self.count_steps(rollout)
            self.end_rollout(rollout)
            yield rollout.scores() | self.mean_losses(updates)
