"""Proximal policy optimisation (Schulman et al., 2017): collect, estimate advantages, improve.

In a team, all agents share one actor and one critic. A critic that sees the whole team's
observations makes it MAPPO (Yu et al., 2022).
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import log_softmax, mean, pick, row_sum, sample, squared_error
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.protocol import Observation, Rollout, Task, by_learner, masked, peek, stack
from tinyiborm.methods import tuning
from tinyiborm.methods.actor_critic.returns import successors
from tinyiborm.methods.base import LearnerConfig, Method, Rows, setting

# Large, frequent steps shake a team out of conventions that avoid conflicts but never arrive.
NAVIGATION = {
    "steps": 2_000_000,
    "update_every": 512,
    "epochs": 2,
    "batch_size": 256,
    "learning_rate": 0.008,
    "entropy": 0.025,
    "gamma": 0.99,
    "gae_lambda": 0.0,
    "history": 1,
    "hidden1": 128,
    "hidden2": 128,
}
MEMORY = 0.95  # In each round, the returns' centre and spread keep this share of their old values.


@dataclass
class PpoConfig(LearnerConfig):
    central_critic: bool = setting(False, "The critic sees every agent's observation: MAPPO.")
    update_every: int = setting(6144, "Steps of the task in a round, roughly.", 1, 1_000_000)
    epochs: int = setting(1, "Passes over a round's transitions.", 1, 100)
    batch_size: int = setting(512, "Transitions for each step of the optimiser.", 2, 100_000)
    gae_lambda: float = setting(0.8, "λ of GAE: 0 trusts the critic, and 1 the rewards.", 0, 1)
    clip: float = setting(0.2, "A probability gains nothing by changing more than this.", 0, 10)
    entropy: float = setting(0.035, "Weight of the entropy bonus, which falls to 0.", 0, 10)
    steps: int | None = 1_000_000
    side_by_side: int = 512
    history: int = 3
    gamma: float = 0.95
    learning_rate: float = 0.006

    def tuned(self, kind: Kind) -> dict[str, Any]:
        if kind.name == "navigation":
            return NAVIGATION
        rivals = getattr(task := kind.make(), "competes", False)
        kind.close(task)
        return {"team_reward": not rivals}

    def caveat(self, kind: Kind) -> str:
        return tuning.too_many_agents(kind, 4)


def gae(errors: Array, decays: Array, successor: Array) -> Array:
    """Generalised advantage estimation (Schulman et al., 2016): A_t = δ_t + γλ A_t+1.

    Each row has a TD error δ, a decay γλ that is 0 at a termination, and the row of its next step,
    or -1. Each pass doubles the number of steps that a row has summed.
    """
    advantages, decays = errors.copy(), decays * (successor >= 0)
    while decays.any():
        advantages += decays * advantages[successor]
        decays, successor = decays * decays[successor], successor[successor]
    return advantages


class Ppo(Method):
    """Proximal policy optimisation. It is scored as it trains: by sampling its actions."""

    config_type = PpoConfig
    config: PpoConfig
    saved = (*Method.saved, "optimizer", "returns", "episode_steps")
    losses = ("policy_loss", "value_loss", "entropy")
    standardises, samples = ("foraging",), True

    def __init__(self, config: PpoConfig, task: Task) -> None:
        super().__init__(config, task)
        self.total, self.unit = config.length()
        own, hidden = peek(task).own, (config.hidden1, config.hidden2)
        self.actor = MLP(own.shape[-1], *hidden, task.actions, floor=-1)
        halves = (math.ceil(units / 2) for units in hidden)  # One number needs fewer units.
        self.critic = MLP(self.state(own).shape[-1], *halves, 1, floor=-1)
        self.params = {  # Small first weights are soon outweighed by what is learned.
            "actor": 0.4 * self.actor.init(self.rng, 0.01),
            "critic": 0.4 * self.critic.init(self.rng, 0.1),
        }
        self.optimizer = Adam(self.params)
        self.optimizer.beta2 = 0.99  # A run has only a few thousand of its steps.
        # The critic predicts standardised returns, so the units of reward don't matter.
        self.returns = {"centre": 0.0, "variance": 0.0, "rounds": 0}
        self.episode_steps = 500.0  # The last round's mean. A high guess keeps the first one short.

    def logits(self, params: Arrays, own: Array) -> Array:
        return masked(self.task, own, self.actor(params["actor"], own))

    def policy(self, task: Task) -> Array:
        return sample(self.logits(self.params, task.observe().own), self.rng)

    def state(self, own: Array) -> Array:
        """What each agent's critic sees. A central one sees all agents, its own agent first."""
        if not self.config.central_critic:
            return own
        return np.concatenate([np.roll(own, -turn, 1) for turn in range(own.shape[1])], 2)

    def value(self, state: Array) -> Array:
        standardised = self.critic(self.params["critic"], state)[:, 0]
        return self.returns["centre"] + math.sqrt(self.returns["variance"]) * standardised

    def collect(self, rollout: Rollout) -> Arrays:
        """Play whole episodes. Returns a row for each step of each agent, in order of time."""
        steps, logits = [], []

        def act(seen: Observation) -> Array:
            logits.append(self.logits(self.params, seen.own))
            return sample(logits[-1], self.rng)

        for joint in rollout.joint_transitions(act, self.config.team_reward):
            del joint["behaviour"], joint["next_behaviour"], joint["teammate_actions"]
            joint["state"] = self.state(joint["own"])
            joint["next_state"] = self.state(joint.pop("next_own"))
            steps.append(by_learner(joint | {"logits": logits.pop()}))
        return stack(steps)

    def estimate(self, rows: Arrays) -> Arrays:
        """What `loss` needs, with advantages and the critic's targets both standardised."""
        config, returns = self.config, self.returns
        returns["rounds"] += 1
        rate = max(1 - MEMORY, 1 / returns["rounds"])
        rewards, discounts = rows["reward"], config.gamma * rows["continues"]
        # The centre is the one value for all states at which TD errors average 0. So where the
        # reward never varies, the critic is right at once, and the policy goes on exploring.
        centre = float(rewards.mean()) / max(1 - float(discounts.mean()), 1e-3)
        returns["centre"] += rate * (centre - returns["centre"])

        values, successor = self.value(rows["state"]), successors(rows["stream"])
        next_values, last = values[successor], successor < 0
        next_values[last] = self.value(rows["next_state"][last])
        errors = rewards + discounts * next_values - values
        advantages = gae(errors, config.gae_lambda * discounts, successor)

        targets = values + advantages - returns["centre"]
        returns["variance"] += rate * (float(np.square(targets).mean()) - returns["variance"])
        return {name: rows[name] for name in ("own", "state", "action")} | {
            "old_log_p": pick(log_softmax(rows["logits"]), rows["action"]),
            "advantage": (advantages - advantages.mean()) / (advantages.std() or 1),
            "target": targets[:, None] / (math.sqrt(returns["variance"]) or 1),
        }

    def loss(self, params: Arrays, batch: Arrays) -> Arrays:
        config, advantages = self.config, batch["advantage"]
        log_p = log_softmax(self.logits(params, batch["own"]))
        ratio = anp.exp(pick(log_p, batch["action"]) - batch["old_log_p"])
        clipped = anp.clip(ratio, 1 - config.clip, 1 + config.clip)
        policy_loss = mean(anp.maximum(ratio * -advantages, clipped * -advantages))
        value_loss = squared_error(self.critic(params["critic"], batch["state"]), batch["target"])
        entropy = -mean(row_sum(anp.exp(log_p) * log_p))
        bonus = annealed(config.entropy, self.done / self.total, config.anneal)
        terms = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return terms | {"loss": policy_loss + value_loss - bonus * entropy}

    def improve(self, rows: Arrays) -> list[Arrays]:
        config, count, updates = self.config, len(rows["action"]), []
        learning_rate = annealed(config.learning_rate, self.done / self.total, config.anneal)
        batches = max(1, round(count / config.batch_size))
        for _ in range(config.epochs):
            for chosen in np.array_split(self.rng.permutation(count), batches):
                batch = {name: column.take(chosen, 0) for name, column in rows.items()}
                terms, grads = differentiate(partial(self.loss, batch=batch), self.params)
                self.optimizer.step(self.params, grads, learning_rate)
                updates.append(terms)
        return updates

    def train(self) -> Rows:
        while self.done < self.total:
            wanted = math.ceil(self.config.update_every / self.episode_steps)
            episodes, budget = self.next_round(min(wanted, self.config.side_by_side))
            self.task.reset(self.rng, episodes)
            rows = self.collect(rollout := Rollout(self.task, episodes, budget))
            updates = self.improve(self.estimate(rows)) if len(rows["action"]) else []
            self.episode_steps = float(rollout.steps.mean())
            self.done += episodes if self.unit == "episodes" else int(rollout.steps.sum())
            yield rollout.scores() | self.mean_losses(updates)
