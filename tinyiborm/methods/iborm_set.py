"""IBORM's bottleneck, feeding a policy that treats agents and targets as sets. Our extension."""

from dataclasses import dataclass
from typing import Any

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.common.settings import checked
from tinyiborm.engine import ops
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.engine.sinkhorn import balance, round_to_matching
from tinyiborm.envs.navigation.layouts import distances
from tinyiborm.envs.navigation.maps import draw_maps, pair_table
from tinyiborm.envs.navigation.rules import COLLISION_RADIUS, pick_rewards
from tinyiborm.envs.navigation.task import Navigation
from tinyiborm.envs.navigation.views import View
from tinyiborm.envs.protocol import Rollout
from tinyiborm.methods.base import Config, Method, Rows, setting
from tinyiborm.methods.readers import (
    BottleneckReader,
    EncoderSettings,
    InformationSettings,
    equation_8,
)

# Each pair of an agent and a target has three features: see `pair_table`. They are divided by these
# lengths, in metres.
UNITS = np.array([5, 1, 1], np.float32)


def true_pairs(task: Navigation) -> Array:
    """The exact features of every agent-target pair. An agent estimates them from its own map."""
    return pair_table(task.positions, task.before, task.targets) / UNITS


@dataclass
class IbormSetConfig(InformationSettings, EncoderSettings, Config):
    episodes: int = setting(5000, "Episodes to train for.", 1, 10_000_000)
    side_by_side: int = setting(16, "Number of parallel environments.", 1, 64)
    learning_rate: float = setting(0.003, "The optimiser's step size.", 0, 10)
    anneal: float = setting(0.5, "The step size falls to 0 over this last share of the run.", 0, 1)
    batch_size: int = setting(32, "Transitions in an update.", 2, 256)
    samples: int = setting(16, "Joint actions tried in each state.", 2, 256)
    shaping: float = setting(0.03, "Cost per square metre of a picked target 5 m away.", 0, 10)
    shaping_power: float = setting(4.0, "That cost grows as this power of the distance.", 1, 8)
    keep_bonus: float = setting(0.5, "Reward for picking the same target as a step ago.", 0, 10)
    entropy: float = setting(2.0, "Weight of the entropy bonus.", 0, 10)
    width: int = setting(32, "Units in each layer that scores a pair.", 1, 128)
    train_rounds: int = setting(5, "Sinkhorn rounds at each stage, in training.", 0, 1000)
    act_rounds: int = setting(20, "Sinkhorn rounds at each stage, when acting greedily.", 0, 1000)
    stages: int = setting(8, "Sinkhorn's stages, each twice as sharp as the last.", 1, 10)
    sharpness: float = setting(32.0, "A factor on the pairs' scores, when playing.", 1, 1000)
    rounding: bool = setting(True, "Round Sinkhorn's table, so that all picks differ.")
    blind: bool = setting(False, "Hide the latent code from the policy.")
    lambda1: float = setting(10.0, "Weight of the reinforcement learning term.", 0, 10_000)


class IbormSet(Method):
    """Our extension for navigation: short routes, and one model for teams of any size."""

    config_type = IbormSetConfig
    config: IbormSetConfig
    saved = (*Method.saved, "optimizer", "estimators")
    default_task = {"env": "navigation", "agents": 12}  # Training has teams of 3 to 12.
    any_team = True

    def __init__(self, config: IbormSetConfig, task: Any) -> None:
        super().__init__(config, task)
        if type(self.task.unwrapped) is not Navigation or task.view != View(training=True):
            raise UserError(
                "iborm-set trains on plain navigation only, with no --env, --strangers, "
                "--behaviour, --distractors or --badges"
            )
        checked("agents", task.agents, int, 3, 20)
        # The reader sees one agent and one target at a time, so it serves teams of any size.
        self.reader = BottleneckReader(config, len(UNITS), 1, self.rng)
        self.reader.measure(self.reader.make_estimator)
        self.estimators = self.reader.estimators
        self.decision = MLP(1 + config.code_size, config.width, config.width, 1)
        self.params = self.reader.init() | {"decision": self.decision.init(self.rng, 0.01)}
        self.optimizer, self.total = Adam(self.params), config.episodes
        self.losses = ("policy_loss", *self.reader.losses)

    @property
    def shown(self) -> str:
        return "nothing" if self.config.blind else self.reader.shows

    def classify(self, params: Arrays, z: Array) -> Array:
        """For each agent, the logits of the target that it picked."""
        return ops.flatten(self.reader.classify(params, z))

    def beliefs(self, task: Navigation) -> Array:
        """(E, L, J, targets): each learner's probabilities for its teammates' last picks."""
        logits = self.classify(self.params, self.reader.encode(self.params, true_pairs(task)))
        teammates = task.of_learners(task.teammates(task.positions))
        return ops.softmax(logits)[np.arange(len(logits))[:, None, None], teammates]

    def logits(
        self, params: Arrays, pairs: Array, z: Array, rounds: int, sharpness: float = 1
    ) -> Array:
        """Pairs (E, N, N, ·) -> log-probabilities (E, N, N), for N agents and N targets.

        Row i holds agent i's log-probability of picking each target.
        """
        z = np.zeros(z.shape, z.dtype) if self.config.blind else z
        scores = ops.flatten(self.decision(params["decision"], ops.join(pairs[..., :1], z)))
        return ops.log_softmax(balance(sharpness * scores, rounds, self.config.stages))

    def preferences(self, pairs: Array, rounds: int) -> Array:
        """The logits for acting. A soft policy learns best, but a sharpened one plays best."""
        z = self.reader.encode(self.params, pairs)
        return self.logits(self.params, pairs, z, rounds, self.config.sharpness)

    def choose(self, logits: Array) -> Array:
        """(E, N, N) -> (E, N): a target for each agent."""
        return round_to_matching(logits) if self.config.rounding else logits.argmax(-1)

    def policy(self, task: Navigation) -> Array:
        """Each agent plans for the whole team on a map of its own, and does its part."""
        rounds = self.config.act_rounds
        if not self.config.rounding:
            # There is no plan to agree on, so each agent takes its own best target.
            logits = self.preferences(true_pairs(task), rounds)
            return task.of_learners(self.choose(logits))
        seen = task.observe()
        maps = draw_maps(seen, np.resize(task.learners, seen.own.shape[:2]))
        plans = self.choose(self.preferences(pair_table(*maps.points) / UNITS, rounds))
        # When agents are very close, they can't tell who is who, so their plans may differ, and two
        # agents that pick one target would collide. The previous picks were all different, so the
        # team keeps those.
        agents = maps.points[0]
        close: Array = distances(agents, agents) < COLLISION_RADIUS
        crowded = close.sum((1, 2)) > task.agents  # Each agent counts as close to itself.
        keeps = crowded[maps.mine] & (maps.last_pick >= 0)
        return np.where(keeps, maps.last_pick, plans[maps.mine, maps.me])

    def advantages(self, logits: Array, pairs: Array, last_picks: Array) -> Array:
        """Sample joint actions. A pick's advantage is its reward minus the agent's mean reward."""
        config = self.config
        picks = ops.sample(np.broadcast_to(logits, (config.samples, *logits.shape)), self.rng)
        chosen = ops.one_hot(picks, logits.shape[-1])  # (samples, E, N, N)
        # A high power makes the longest route count most, since the team waits for its last agent.
        cost = config.shaping * UNITS[0] ** 2 * pairs[..., 0] ** config.shaping_power
        rewards = pick_rewards(picks) + (chosen * (config.keep_bonus * last_picks - cost)).sum(-1)
        return (chosen * (rewards - rewards.mean(0))[..., None]).mean(0).astype(np.float32)

    def loss(self, params: Arrays, pairs: Array, z: Array, last_picks: Array) -> Arrays:
        """Equation (8), with a one-step policy gradient in place of the TD loss."""
        config = self.config
        log_p = self.logits(params, pairs, z, config.train_rounds)
        weights = self.advantages(stop_gradient(log_p), pairs, last_picks)
        terms = {
            "cross_entropy": ops.cross_entropy(self.classify(params, z), last_picks),
            "policy_loss": ops.mean((config.entropy * anp.exp(log_p) - weights) * log_p)
            * z.shape[1],
        } | self.reader.information(pairs, last_picks[..., None], z)
        return terms | {"loss": equation_8(config, *terms.values())}

    def update(self, pairs: Array, last_picks: Array) -> Arrays:
        def objective(params: Arrays) -> Arrays:
            z = self.reader.encode(params, pairs)
            self.reader.fit(pairs, last_picks[..., None], z)
            return self.loss(params, pairs, z, last_picks)

        terms, grads = differentiate(objective, self.params)
        rate = annealed(self.config.learning_rate, self.done / self.total, self.config.anneal)
        self.optimizer.step(self.params, grads, rate)
        return terms

    def explore(self, rollout: Rollout) -> tuple[Array, Array]:
        """Play with noise. Return each visited state, and the one-hot picks that led to it."""
        states, labels = [], []

        def policy(task: Navigation) -> Array:
            states.append(true_pairs(task))
            # Before the first move there is no pick, so the label is random.
            guess = self.rng.integers(task.agents, size=task.picks.shape)
            labels.append(ops.one_hot(task.picks if task.time else guess, task.agents))
            logits = self.preferences(states[-1], self.config.train_rounds)
            return self.choose(logits + self.rng.gumbel(size=logits.shape))

        rollout.finish(policy)
        return np.concatenate(states), np.concatenate(labels)

    def train(self) -> Rows:
        config = self.config
        while self.done < self.total:
            episodes = min(config.side_by_side, self.total - self.done)
            task = Navigation(int(self.rng.integers(3, self.task.agents + 1)), self.task.view)
            task.reset(self.rng, episodes)
            rollout = Rollout(task, episodes)
            pairs, picks = self.explore(rollout)
            order = self.rng.permutation(len(pairs))
            batches = np.array_split(order, max(1, len(order) // config.batch_size))
            updates = [self.update(pairs[rows], picks[rows]) for rows in batches]
            self.done += episodes
            yield rollout.scores() | self.mean_losses(updates)
