"""DDPG (Lillicrap et al., 2016): an actor that climbs a learned Q, for continuous actions."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import mean, row_sum, squared_error, tanh
from tinyiborm.engine.optim import Adam, annealed, copy, soft_update
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.kind import CONTINUOUS
from tinyiborm.envs.protocol import Observation, Rollout, Task, peek
from tinyiborm.methods.base import DiscountConfig, Method, Rows, TargetSettings, setting


@dataclass
class DdpgConfig(TargetSettings, DiscountConfig):
    steps: int = setting(12_000, "Steps of the task to train for.", 1, 100_000_000)
    noise: float = setting(0.2, "Deviation of exploration noise; actions span -1 to 1.", 0, 10)
    anneal: float = 0.5
    gamma: float = 0.98
    target_rate: float = 0.01
    reward_scale: float = 1.6
    batch_size: int = 64
    update_every: int = 1
    warmup: int = 1000


class Ddpg(Method):
    """An actor that climbs a learned Q, for continuous actions."""

    config_type = DdpgConfig
    config: DdpgConfig
    default_task, needs = {"env": "Pendulum-v1"}, CONTINUOUS
    replay_type, step_cost = Replay, 5
    saved = (*Method.saved, "target", "optimizers", "replay")
    unit, losses = "steps", ("critic_loss", "actor_loss")

    def __init__(self, config: DdpgConfig, task: Task, outputs: int = 1) -> None:
        super().__init__(config, task)
        self.total = config.steps
        features, hidden = peek(self.task).own.shape[-1], (config.hidden1, config.hidden2)
        self.actor = MLP(features, *hidden, self.task.actions)
        self.critic = MLP(features + self.task.actions, *hidden, outputs)
        self.params = {
            name: getattr(self, name).init(self.rng, 0.01) for name in ("actor", "critic")
        }
        self.target = copy(self.params)
        self.optimizers = {name: Adam({name: value}) for name, value in self.params.items()}
        self.replay = self.replay_type(config.replay_size, 2 * features)

    def pi(self, params: Arrays, own: Array) -> Array:
        return tanh(self.actor(params["actor"], own))

    def q_outputs(self, params: Arrays, own: Array, action: Array) -> Array:
        return self.critic(params["critic"], own, action)

    def q(self, params: Arrays, own: Array, action: Array) -> Array:
        return row_sum(self.q_outputs(params, own, action))

    def policy(self, task: Task) -> Array:
        return self.pi(self.params, task.observe().own)

    def explore(self, seen: Observation) -> Array:
        action = self.pi(self.params, seen.own)
        if self.done < self.config.warmup:
            return self.rng.uniform(-1, 1, action.shape).astype(np.float32)
        return self.rng.normal(action, self.config.noise).clip(-1, 1).astype(np.float32)

    def experience(self, transitions: Arrays) -> Arrays:
        """Transitions as the replay keeps them."""
        return {name: transitions[name] for name in ("own", "action", "next_own")} | {
            "reward": self.config.reward_scale * transitions["reward"],
            "discount": self.config.gamma * transitions["continues"],
        }

    def critic_loss(self, params: Arrays, batch: Arrays) -> Arrays:
        """(y - Q(s, a))², where y = r + γ Q_target(s', π_target(s'))."""
        next_q = self.q(self.target, batch["next_own"], self.pi(self.target, batch["next_own"]))
        y = batch["reward"] + batch["discount"] * next_q
        return {"loss": squared_error(self.q(params, batch["own"], batch["action"]), y)}

    def actor_loss(self, params: Arrays, batch: Arrays) -> Arrays:
        """-Q(s, π(s)), with the critic frozen: its gradient is the chain ∇_a Q ∇_θ π."""
        unsquashed = self.actor(params["actor"], batch["own"])
        value = mean(self.q(self.params, batch["own"], tanh(unsquashed)))
        # Far from 0, tanh passes no gradient. Without a pull back, an actor can stick there.
        return {"loss": 1e-3 * mean(row_sum(unsquashed * unsquashed)) - value}

    def update(self, batch: Arrays) -> Arrays:
        config = self.config
        report: Arrays = {}
        rate = annealed(config.learning_rate, self.done / self.total, config.anneal)
        for name, loss in (("critic", self.critic_loss), ("actor", self.actor_loss)):
            terms, grads = differentiate(partial(loss, batch=batch), {name: self.params[name]})
            self.optimizers[name].step(self.params, grads, rate)
            report |= terms | {f"{name}_loss": terms["loss"]}
        soft_update(self.target, self.params, config.target_rate)
        return report

    def learn(self, rows: Arrays, steps: int) -> list[Arrays]:
        """Store new experience, and make one update for every `update_every` steps of it."""
        config = self.config
        self.replay.add(**rows)
        self.done += steps
        due = (self.done - config.warmup) // config.update_every - self.optimizers["actor"].steps
        updates = []
        for _ in range(due):
            batch = self.replay.sample(self.rng, config.batch_size)
            batch["reward"] /= self.task.largest_reward
            updates.append(self.update(batch))
        return updates

    def train(self) -> Rows:
        while self.done < self.total:
            self.task.reset(self.rng, 1)
            rollout, updates = Rollout(self.task, 1), []
            for transitions in rollout.transitions(self.explore, gamma=self.config.gamma):
                updates += self.learn(self.experience(transitions), steps=1)
            yield rollout.scores() | self.mean_losses(updates)
