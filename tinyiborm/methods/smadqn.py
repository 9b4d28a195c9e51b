"""SMADQN (Jin et al., 2020): Q-learning that scores an action with hindsight of teammates' moves.

IBORM keeps this loop and this TD loss, and changes what `encode` does.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import flatten, join, pick, squared_error
from tinyiborm.engine.optim import Adam, RMSProp, annealed, soft_update
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.protocol import Observation, Rollout, Task, peek
from tinyiborm.envs.twists import navigation
from tinyiborm.methods.base import Config, Method, NavigationConfig, Rows, TaskMethod, setting

PAPER = {
    "learning_rate": 0.01,
    "anneal": 0.0,
    "gamma": 1.0,
    "target_rate": 0.001,
    "replay_size": 1500,
    "update_every": 5,
    "side_by_side": 1,
    "code_activation": "relu",
}


@dataclass
class SmadqnConfig(NavigationConfig):
    preset: str = setting("stable", "The set of defaults to start from.", "stable", "paper")
    episodes: int = setting(10_000, "Episodes to train for.", 1, 10_000_000)
    side_by_side: int = setting(10, "Episodes played at once.", 1, 256)
    learning_rate: float = setting(0.005, "The optimiser's step size.", 0, 10)
    anneal: float = setting(
        1.0, "Last share of the run, over which the step size falls to 0.", 0, 1
    )
    gamma: float = setting(0.6, "Discount γ.", 0, 1)
    target_rate: float = setting(0.01, "Soft update rate η of target networks.", 0, 1)
    lambda1: float = setting(10.0, "Weight of the reinforcement learning term.", 0, 10_000)
    batch_size: int = setting(32, "Transitions in an update.", 2, 1024)
    replay_size: int = setting(600, "Transitions kept for replay.", 2, 1_000_000)
    update_every: int = setting(8, "Steps of the task for each update.", 1, 1000)
    warmup: int = setting(200, "Steps before the first update.", 0, 1_000_000)
    hidden1: int = setting(300, "Units in the first hidden layer.", 1, 2048)
    hidden2: int = setting(200, "Units in the second hidden layer.", 1, 2048)
    optimizer: str = setting("adam", "RMSProp is as in the authors' code.", "adam", "rmsprop")
    init: str = setting(
        "he", "G's first weights; authors is N(0, 0.3²), bias 0.1.", "he", "authors"
    )

    def defaults(self) -> dict[str, Any]:
        if self.preset == "paper":
            return PAPER
        team = min(self.agents, 7)  # 200 steps of replay, and about 25 new transitions an update
        return {"replay_size": 200 * team, "update_every": round(25 / team)}


class Smadqn(TaskMethod):
    config_type: ClassVar[type[Config]] = SmadqnConfig
    config: SmadqnConfig
    saved = (*Method.saved, "target", "optimizer", "replay", "steps")
    losses: tuple[str, ...] = ("td_loss",)
    authors_view = True

    def __init__(self, config: SmadqnConfig, task: Task | None = None) -> None:
        super().__init__(config)
        self.task = task or navigation(
            config.agents, config.strangers, config.distractors, self.authors_view, training=True
        )
        own, behaviour = peek(self.task)
        self.replay = Replay(config.replay_size, 2 * own[0, 0].size + behaviour[0, 0].size)
        self.params = self.build_encoder(behaviour.shape[-1])
        inputs = own.shape[-1] + self.encode(self.params, behaviour)[0, 0].size
        self.decision = MLP(inputs, config.hidden1, config.hidden2, self.task.actions)
        self.params["decision"] = self.decision.init(self.rng)
        if config.init == "authors":
            for weights, bias in self.decision.layers(self.params["decision"]):
                weights[:], bias[:] = self.rng.normal(0, 0.3, weights.shape), 0.1
        self.target = {"decision": self.params["decision"].copy()}
        self.optimizer = (Adam if config.optimizer == "adam" else RMSProp)(self.params)
        self.steps, self.total = 0, config.episodes

    def build_encoder(self, features: int) -> Arrays:
        return {}

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        """(..., J, features) -> z. SMADQN hands teammates' positions to G as they are."""
        return behaviour

    def g_values(self, params: Arrays, own: Array, z: Array) -> Array:
        """G(φ, z_1 .. z_J, ·): a value for each action."""
        return self.decision(params["decision"], join(own, flatten(z)))

    def act(self, seen: Observation) -> Array:
        """Line 7. Acting can only use zᵗ: the teammates' previous moves."""
        z = self.encode(self.params, seen.behaviour)
        return self.g_values(self.params, seen.own, z).argmax(-1)

    def policy(self, task: Task) -> Array:
        return self.act(task.observe())

    def td_target(self, batch: Arrays, z: Array) -> Array:
        """Line 13, with the terminal mask that it leaves out."""
        best_next = self.g_values(self.target, batch["next_own"], stop_gradient(z)).max(-1)
        return batch["reward"] + self.config.gamma * batch["continues"] * best_next

    def prediction(self, params: Arrays, batch: Arrays, z: Array) -> Array:
        return pick(self.g_values(params, batch["own"], z), batch["action"])

    def td_loss(self, params: Arrays, batch: Arrays, z: Array) -> Array:
        """Equation (7). z is zᵗ⁺¹ on both sides: it shows what the teammates did at step t."""
        return squared_error(self.prediction(params, batch, z), self.td_target(batch, z))

    def loss(self, params: Arrays, batch: Arrays) -> Arrays:
        td_loss = self.td_loss(params, batch, self.encode(params, batch["next_behaviour"]))
        return {"loss": self.config.lambda1 * td_loss, "td_loss": td_loss}

    def update(self, batch: Arrays, learning_rate: float) -> Arrays:
        terms, grads = differentiate(lambda params: self.loss(params, batch), self.params)
        self.optimizer.step(self.params, grads, learning_rate)  # line 15
        soft_update(self.target, self.params, self.config.target_rate)  # line 16
        return terms

    def train(self) -> Rows:
        """Algorithm 1, with one policy and one replay shared by all agents."""
        config = self.config
        while self.done < self.total:
            episodes = min(config.side_by_side, self.total - self.done)
            learning_rate = annealed(config.learning_rate, self.done / self.total, config.anneal)
            self.task.reset(self.rng, episodes)  # line 5
            rollout, updates = Rollout(self.task, episodes), []
            for transitions in rollout.transitions(self.act):  # lines 7 and 8
                self.replay.add(**transitions)  # line 9
                self.steps += len(rollout.live)
                while self.optimizer.steps < (self.steps - config.warmup) // config.update_every:
                    batch = self.replay.sample(self.rng, config.batch_size)  # line 11
                    updates.append(self.update(batch, learning_rate))  # lines 12 to 16
            self.done += episodes
            yield rollout.scores() | self.mean_losses(updates)


class Dqn(Smadqn):
    """The control: an independent learner that sees no behaviour at all."""

    authors_view = False

    def encode(self, params: Arrays, behaviour: Array) -> Array:
        return behaviour[..., :0]
