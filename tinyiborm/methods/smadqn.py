"""SMADQN (Jin et al., 2020): Q-learning that scores an action with hindsight of teammates' moves.

IBORM keeps this loop and this TD loss. Line numbers are those of its paper's Algorithm 1.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import pick, squared_error
from tinyiborm.engine.optim import Adam, RMSProp, annealed, soft_update
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.protocol import (
    Observation,
    Rollout,
    Task,
    by_learner,
    masked,
    peek,
    random_actions,
)
from tinyiborm.methods.base import Config, LearnerConfig, Method, Rows, setting

PAPER = {
    "learning_rate": 0.01,
    "anneal": 0.0,
    "gamma": 1.0,
    "target_rate": 0.001,
    "batch_size": 32,
    "replay_size": 1500,
    "update_every": 5,
    "side_by_side": 1,
    "hidden1": 300,
    "hidden2": 200,
    "code_activation": "relu",
}


@dataclass
class SmadqnConfig(LearnerConfig):
    """The values here are navigation's. Other kinds of task bring their own."""

    family = "q-learning"

    preset: str = setting("stable", "The set of defaults to start from.", "stable", "paper", "fast")
    hindsight: bool = setting(True, "Score an action knowing what teammates did in the same step.")
    double: bool = setting(
        False, "Double Q-learning: G picks the next action, the target values it."
    )
    epsilon: float = setting(0.0, "Chance of a random action in training.", 0, 1)
    exploration: float = setting(0.0, "First share of the run, over which ε falls from 1.", 0, 1)
    side_by_side: int = setting(10, "Episodes played at once.", 1, 1024)
    learning_rate: float = setting(0.005, "The optimiser's step size.", 0, 10)
    anneal: float = setting(
        1.0, "Last share of the run, over which the step size falls to 0.", 0, 1
    )
    gamma: float = setting(0.6, "Discount γ.", 0, 1)
    reward_scale: float = setting(1.0, "Multiplies rewards for learning only.", 1e-6, 1000)
    target_rate: float = setting(0.01, "Soft update rate η of target networks.", 0, 1)
    lambda1: float = setting(10.0, "Weight of the reinforcement learning term.", 0, 10_000)
    batch_size: int = setting(32, "Transitions in an update.", 2, 1024)
    replay_size: int = setting(600, "Transitions kept for replay.", 2, 1_000_000)
    update_every: int = setting(8, "Steps of the task for each update.", 1, 1000)
    warmup: int = setting(200, "Steps before the first update.", 0, 1_000_000)
    hidden1: int = setting(300, "Units in the first hidden layer.", 1, 2048)
    hidden2: int = setting(200, "Units in the second hidden layer.", 1, 2048)
    optimizer: str = setting("adam", "RMSProp is as in the authors' code.", "adam", "rmsprop")
    init: str = setting("he", "G's first weights; authors is N(0, 0.3²).", "he", "authors")

    def defaults(self, kind: Kind) -> dict[str, Any]:
        changes = PAPER if self.preset == "paper" else {}
        if self.preset == "fast" and not (changes := kind.defaults("fast")):
            raise UserError(f"--preset fast is for navigation; {kind.env} has its own defaults")
        return super().defaults(kind) | changes


class Smadqn(Method):
    """Q-learning that is shown each teammate's raw behaviour."""

    config_type: ClassVar[type[Config]] = SmadqnConfig
    config: SmadqnConfig
    saved = (*Method.saved, "target", "optimizer", "replay", "steps")
    losses: tuple[str, ...] = ("td_loss",)
    authors_view = True

    def __init__(self, config: SmadqnConfig, task: Task) -> None:
        super().__init__(config, task)
        self.total, self.unit = config.length()
        self.steps = 0
        own, behaviour = (part[0, 0] for part in peek(task))
        kept_behaviour = behaviour.size * (1 if config.hindsight else 2)
        self.replay = Replay(config.replay_size, row_floats=2 * own.size + kept_behaviour)
        self.params = self.build_encoder(*behaviour.shape)
        inputs = own.size + self.encode(self.params, behaviour).size
        self.decision = MLP(inputs, config.hidden1, config.hidden2, task.actions)
        self.params["decision"] = self.decision.init(self.rng)
        if config.init == "authors":
            for weights, bias in self.decision.layers(self.params["decision"]):
                weights[:], bias[:] = self.rng.normal(0, 0.3, weights.shape), 0.1
        self.target = {"decision": self.params["decision"].copy()}
        self.optimizer = (Adam if config.optimizer == "adam" else RMSProp)(self.params)

    def build_encoder(self, teammates: int, features: int) -> Arrays:
        """The first weights of whatever `encode` needs."""
        return {}

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        """(..., J, features) -> z. SMADQN hands behaviour to G as it is."""
        return behaviour

    def g_values(self, params: Arrays, own: Array, z: Array) -> Array:
        """G(φ, z_1 .. z_J, ·): a value for each action."""
        return masked(self.task, own, self.decision(params["decision"], own, z))

    def act(self, seen: Observation) -> Array:
        """Line 7. Acting can only use zᵗ, which shows the teammates' previous moves."""
        z = self.encode(self.params, seen.behaviour)
        return self.g_values(self.params, seen.own, z).argmax(-1)

    def policy(self, task: Task) -> Array:
        return self.act(task.observe())

    def explore(self, seen: Observation) -> Array:
        """ε-greedy. The paper has ε = 0, which only works while untried actions look best."""
        config, greedy = self.config, self.act(seen)
        falling = 1 - self.progress() / config.exploration if config.exploration else 0
        epsilon = config.epsilon + (1 - config.epsilon) * max(0, falling)
        if not epsilon:
            return greedy
        random = random_actions(self.task, seen.own, self.rng)
        return np.where(self.rng.random(greedy.shape) < epsilon, random, greedy)

    def td_target(self, batch: Arrays, z: Array) -> Array:
        """y = r + γ max G_target(φᵗ⁺¹, zᵗ⁺¹, ·), or just r at a termination. `z` is zᵗ⁺¹."""
        values = self.g_values(self.target, batch["next_own"], z)
        chooser = self.g_values(self.params, batch["next_own"], z) if self.config.double else values
        best_next = pick(values, chooser.argmax(-1))
        return batch["reward"] + self.config.gamma * batch["continues"] * best_next

    def prediction(self, params: Arrays, batch: Arrays, z: Array) -> Array:
        """G(φᵗ, zᵗ⁺¹, aᵗ). That is the hindsight: zᵗ⁺¹ shows what the teammates did at step t."""
        if not self.config.hindsight:
            z = self.encode(params, batch["behaviour"])  # zᵗ, as when acting
        return pick(self.g_values(params, batch["own"], z), batch["action"])

    def td_loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Array:
        """Equation (7)."""
        return squared_error(self.prediction(params, batch, z), y)

    def loss(self, params: Arrays, batch: Arrays, z: Array, y: Array) -> Arrays:
        td_loss = self.td_loss(params, batch, z, y)
        return {"loss": self.config.lambda1 * td_loss, "td_loss": td_loss}

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        def objective(params: Arrays) -> Arrays:
            z = self.encode(params, batch["next_behaviour"])  # line 12
            y = self.td_target(batch, stop_gradient(z))  # line 13
            return self.loss(params, batch, z, y)

        terms, grads = differentiate(objective, self.params)
        self.optimizer.step(self.params, grads, learning_rate)  # line 15
        soft_update(self.target, self.params, self.config.target_rate)  # line 16
        return terms

    def experience(self, joint: Arrays) -> Arrays:
        """One step's (E, L, ...) transitions as the replay keeps them: a row for each learner."""
        unwanted = ("stream", "behaviour") if self.config.hindsight else ("stream",)
        rows = by_learner({name: joint[name] for name in joint if name not in unwanted})
        return rows | {"reward": self.config.reward_scale * rows["reward"]}

    def progress(self) -> float:
        return (self.steps if self.unit == "steps" else self.done) / self.total

    def train(self) -> Rows:
        """Algorithm 1, with one policy and one replay shared by all agents."""
        config = self.config
        while self.done < self.total:
            episodes, budget = self.next_round(config.side_by_side)
            self.task.reset(self.rng, episodes)  # line 5
            rollout, updates = Rollout(self.task, episodes, budget), []
            for joint in rollout.joint_transitions(self.explore, config.team_reward):  # lines 7, 8
                self.replay.add(**self.experience(joint))  # line 9
                self.steps += len(rollout.live)
                learning_rate = annealed(config.learning_rate, self.progress(), config.anneal)
                while self.optimizer.steps < (self.steps - config.warmup) // config.update_every:
                    batch = self.replay.sample(self.rng, config.batch_size)  # line 11
                    updates.append(self.update(batch, learning_rate))  # lines 12 to 16
            self.done = self.steps if self.unit == "steps" else self.done + episodes
            yield rollout.scores() | self.mean_losses(updates)


class Dqn(Smadqn):
    """Independent Q-learning (IQL), which is shown no behaviour at all."""

    authors_view = False

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        return behaviour[..., :0]
