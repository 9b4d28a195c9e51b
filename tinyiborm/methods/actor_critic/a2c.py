"""Advantage actor-critic with n-step returns and an entropy bonus (Mnih et al., 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import log_softmax, mean, pick, row_sum, sample, squared_error
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.envs.protocol import Observation, Rollout, Task, masked, peek, stack
from tinyiborm.methods.base import LearnerConfig, Method, Rows, setting
from tinyiborm.methods.exploration import StickyNoise
from tinyiborm.methods.returns import n_step


@dataclass
class A2cConfig(LearnerConfig):
    families = LearnerConfig.families | {"a2c"}

    n_step: int = setting(32, "Steps of rewards in a target, before it bootstraps.", 1, 1000)
    entropy: float = setting(0.01, "Weight of the entropy bonus.", 0, 10)
    standardise: bool = setting(False, "Give each update's advantages mean 0 and deviation 1.")
    wait_for_signal: bool = setting(False, "While all rewards are alike, only explore.")
    reward_scale: float = setting(0.1, "Multiplies rewards for learning only.", 1e-6, 1000)
    steps: int | None = 400_000
    side_by_side: int = 8
    learning_rate: float = 0.001


class A2c(Method):
    """Advantage actor-critic. In a team, each agent learns independently, with a shared policy."""

    config_type = A2cConfig
    config: A2cConfig
    saved = (*Method.saved, "optimizer")
    losses = ("policy_loss", "value_loss", "entropy")
    samples = restarts = True

    def __init__(self, config: A2cConfig, task: Task) -> None:
        super().__init__(config, task)
        self.total, self.unit = config.length()
        sizes = peek(self.task).own.shape[-1], config.hidden1, config.hidden2
        self.actor, self.critic = MLP(*sizes, self.task.actions), MLP(*sizes, 1)
        self.params = {
            "actor": self.actor.init(self.rng, 0.01),
            "critic": self.critic.init(self.rng),
        }
        self.optimizer = Adam(self.params)

    @property
    def shown(self) -> str:
        return "nothing"

    def logits(self, params: Arrays, own: Array) -> Array:
        return masked(self.task, own, self.actor(params["actor"], own))

    def policy(self, task: Task) -> Array:
        """A2C learns a policy that samples its actions, so tests sample too."""
        return self.explore(task.observe())

    def explore(self, seen: Observation) -> Array:
        return sample(self.logits(self.params, seen.own), self.rng)

    def value(self, params: Arrays, own: Array) -> Array:
        return row_sum(self.critic(params["critic"], own))

    def returns(self, batch: Arrays) -> Array:
        """R_t = Σ γ^(k-t) r_k to the end of the segment, plus the discounted value there."""
        config = self.config
        rewards = config.reward_scale / self.task.largest_return * batch["reward"]
        discounts = config.gamma * batch["continues"]
        sums, left, last = n_step(rewards, discounts, batch["trajectory"], config.n_step)
        return sums + left * self.value(self.params, batch["next_own"][last])

    def is_waiting(self, batch: Arrays) -> bool:
        """Whether the actor should skip this batch, because it holds no signal.

        If all rewards are equal and no episode terminates, the advantages are only the critic's
        errors. A policy that followed them would stop exploring before its first success.
        """
        if not self.config.wait_for_signal:
            return False
        return not np.ptp(batch["reward"]) and bool(batch["continues"].all())

    def loss(self, params: Arrays, batch: Arrays, returns: Array) -> Arrays:
        values = self.value(params, batch["own"])
        log_p = log_softmax(self.logits(params, batch["own"]))
        advantages = returns - stop_gradient(values)
        if self.is_waiting(batch):
            advantages = np.zeros_like(advantages)
        elif self.config.standardise:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        policy_loss = mean(pick(log_p, batch["action"]) * -advantages)
        value_loss = squared_error(values, returns)
        entropy = -mean(row_sum(anp.exp(log_p) * log_p))
        loss = policy_loss + 0.5 * value_loss - self.config.entropy * entropy
        terms = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return terms | {"loss": loss}

    def apply(self, grads: Arrays, learning_rate: float) -> None:
        self.optimizer.step(self.params, grads, learning_rate)

    def update(self, batch: Arrays) -> Arrays:
        returns = self.returns(batch)
        terms, grads = differentiate(lambda params: self.loss(params, batch, returns), self.params)
        config = self.config
        self.apply(grads, annealed(config.learning_rate, self.done / self.total, config.anneal))
        return terms

    def learn_from(self, rollout: Rollout) -> Iterator[Arrays]:
        """Play the rollout, and update after each segment of it. Yield each update's losses.

        A segment is n steps long. When fewer episodes are still running, the segment is longer, so
        that all updates have about the same number of transitions.
        """
        config, segment = self.config, []
        size, played = config.n_step * len(rollout.live), 0
        sticky, is_waiting = StickyNoise(rollout, self.rng), False

        def act(seen: Observation) -> Array:
            if is_waiting:
                return sticky.sample(self.logits(self.params, seen.own))
            return self.explore(seen)

        for transitions in rollout.transitions(act, config.team_reward, config.gamma):
            segment.append(transitions)
            if rollout.steps.sum() >= played + size:
                yield self.update(batch := stack(segment))
                segment, played, is_waiting = [], rollout.steps.sum(), self.is_waiting(batch)
        if segment:
            yield self.update(stack(segment))

    def train(self) -> Rows:
        while self.done < self.total:
            rollout, updates = self.start_rollout(self.config.side_by_side), []
            for terms in self.learn_from(rollout):
                updates.append(terms)
                self.count_steps(rollout)
                self.update_statistics({})
            self.end_rollout(rollout)
            yield rollout.scores() | self.mean_losses(updates)
