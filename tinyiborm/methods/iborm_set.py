"""IBORM's bottleneck, feeding a policy that treats agents and targets as sets. Our extension."""

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import flatten, join, log_softmax, mean, one_hot, sample
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.engine.sinkhorn import balance
from tinyiborm.envs.navigation import Navigation, pick_rewards
from tinyiborm.envs.protocol import Rollout, Task
from tinyiborm.methods.base import Method, Rows, TaskMethod, setting
from tinyiborm.methods.iborm import Bottleneck, BottleneckConfig

UNITS = np.array([5, 1, 1], np.float32)  # of a pair's distance, gain and stride, in metres


@dataclass
class IbormSetConfig(BottleneckConfig):
    agents: int = setting(12, "Agents, and targets.", 3, 20)  # the most: teams are 3 to this many
    episodes: int = setting(5000, "Episodes to train for.", 1, 10_000_000)
    side_by_side: int = setting(16, "Episodes played at once.", 1, 64)
    learning_rate: float = setting(0.003, "The optimiser's step size.", 0, 10)
    anneal: float = setting(
        0.5, "Last share of the run, over which the step size falls to 0.", 0, 1
    )
    batch_size: int = setting(32, "Transitions in an update.", 2, 256)
    samples: int = setting(16, "Joint actions tried in each state.", 2, 256)
    shaping: float = setting(0.03, "Cost per square metre of distance to the picked target.", 0, 10)
    entropy: float = setting(0.2, "Weight of the entropy bonus.", 0, 10)
    width: int = setting(32, "Units in each layer that scores a pair.", 1, 128)
    train_rounds: int = setting(8, "Sinkhorn rounds at each stage, in training.", 0, 1000)
    act_rounds: int = setting(60, "Sinkhorn rounds at each stage, when acting greedily.", 0, 1000)
    stages: int = setting(5, "Stages over which Sinkhorn's logits double to full size.", 1, 10)
    blind: bool = setting(False, "Keep the behaviour code from the policy.")


class PairBottleneck(Bottleneck):
    """A code for each agent-target pair. The classifier scores pairs, so it too serves any N."""

    def classify(self, params: Arrays, z: Array) -> Array:
        return flatten(super().classify(params, z))


class IbormSet(TaskMethod):
    config_type = IbormSetConfig
    config: IbormSetConfig
    saved = (*Method.saved, "optimizer", "bottleneck")

    def __init__(self, config: IbormSetConfig, task: Task | None = None) -> None:
        super().__init__(config)
        if task:
            raise UserError("iborm-set trains on navigation only")
        self.task = Navigation(config.agents)
        self.bottleneck = PairBottleneck(config, self.rng, features=len(UNITS), classes=1)
        self.decision = MLP(1 + config.code_size, config.width, config.width, 1)
        self.params = self.bottleneck.init() | {"decision": self.decision.init(self.rng, 0.01)}
        self.optimizer = Adam(self.params)
        self.total, self.losses = config.episodes, ("policy_loss", *self.bottleneck.terms)

    def logits(self, params: Arrays, pairs: Array, z: Array, rounds: int) -> Array:
        """(E, N, N, ·) -> (E, N, N). Row i is agent i's preference over the targets."""
        z = np.zeros(z.shape, z.dtype) if self.config.blind else z
        scores = flatten(self.decision(params["decision"], join(pairs[..., :1], z)))
        return balance(scores, rounds, self.config.stages)

    def preferences(self, pairs: Array, rounds: int) -> Array:
        return self.logits(self.params, pairs, self.bottleneck.encode(self.params, pairs), rounds)

    def policy(self, task: Navigation) -> Array:
        logits = self.preferences(task.observe_pairs() / UNITS, self.config.act_rounds)
        return task.of_learners(logits.argmax(-1))

    def advantages(self, logits: Array, pairs: Array) -> Array:
        """Try joint actions, and credit each agent's pick with its reward less its average."""
        picks = sample(np.broadcast_to(logits, (self.config.samples, *logits.shape)), self.rng)
        chosen = one_hot(picks, logits.shape[-1])  # (samples, E, N, N)
        metres = (chosen * pairs[..., 0]).sum(-1) * UNITS[0]
        rewards = pick_rewards(picks) - self.config.shaping * metres**2
        return (chosen * (rewards - rewards.mean(0))[..., None]).mean(0).astype(np.float32)

    def loss(self, params: Arrays, pairs: Array, last_picks: Array) -> Arrays:
        """Equation (8), with a one-step policy gradient in place of the TD loss."""
        z = self.bottleneck.encode(params, pairs)
        log_p = log_softmax(self.logits(params, pairs, z, self.config.train_rounds))
        weights = self.advantages(stop_gradient(log_p), pairs)
        policy_loss = mean((self.config.entropy * anp.exp(log_p) - weights) * log_p) * z.shape[1]
        terms = self.bottleneck.loss(params, pairs, z, last_picks, policy_loss)
        return {"policy_loss": policy_loss} | terms

    def update(self, pairs: Array, last_picks: Array) -> Arrays:
        self.bottleneck.fit_critics(self.params, pairs, last_picks)
        terms, grads = differentiate(lambda p: self.loss(p, pairs, last_picks), self.params)
        rate = annealed(self.config.learning_rate, self.done / self.total, self.config.anneal)
        self.optimizer.step(self.params, grads, rate)
        return terms

    def explore(self, rollout: Rollout) -> tuple[Array, Array]:
        """Play by sampling. Returns each state met, and the one-hot picks that led to it."""
        states, labels = [], []

        def policy(task: Navigation) -> Array:
            states.append(task.observe_pairs() / UNITS)
            guess = self.rng.integers(task.agents, size=task.picks.shape)  # before any move
            labels.append(one_hot(task.picks if task.time else guess, task.agents))
            return sample(self.preferences(states[-1], self.config.train_rounds), self.rng)

        rollout.finish(policy)
        return np.concatenate(states), np.concatenate(labels)

    def train(self) -> Rows:
        config = self.config
        while self.done < self.total:
            episodes = min(config.side_by_side, self.total - self.done)
            task = Navigation(int(self.rng.integers(3, config.agents + 1)))
            task.reset(self.rng, episodes)
            rollout = Rollout(task, episodes)
            pairs, picks = self.explore(rollout)
            order = self.rng.permutation(len(pairs))
            batches = np.array_split(order, max(1, len(order) // config.batch_size))
            updates = [self.update(pairs[rows], picks[rows]) for rows in batches]
            self.done += episodes
            yield rollout.scores() | self.mean_losses(updates)
