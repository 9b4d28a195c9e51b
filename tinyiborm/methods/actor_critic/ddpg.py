"""DDPG (Lillicrap et al., 2016): an actor that climbs a learned Q, for continuous actions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import mean, row_sum, squared_error, tanh
from tinyiborm.engine.optim import Adam, annealed, copy, soft_update
from tinyiborm.engine.replay import Replay
from tinyiborm.envs.accumulation import accumulate_rewards
from tinyiborm.envs.kind import CONTINUOUS
from tinyiborm.envs.protocol import Observation, Rollout, Task, by_learner, peek
from tinyiborm.methods.base import DiscountConfig, Method, Rows, TargetSettings, setting
from tinyiborm.methods.exploration import drifting_noise
from tinyiborm.methods.returns import multi_step

WARMUP_MEMORY = 0.95  # the noise's correlation from step to step, before the first update


@dataclass
class DdpgConfig(TargetSettings, DiscountConfig):
    families = {"ddpg"}

    steps: int = setting(200_000, "Steps of the task to train for.", 1, 100_000_000)
    side_by_side: int = setting(8, "Number of parallel environments.", 1, 1024)
    noise: float = setting(0.3, "Deviation of exploration noise; actions span -1 to 1.", 0, 10)
    noise_memory: float = setting(0.8, "Correlation of the noise from one step to the next.", 0, 1)
    actor_every: int = setting(2, "Updates of the critic between two of the actor.", 1, 100)
    tanh_cost: float = setting(1e-4, "Weight of a cost on the actor's output before tanh.", 0, 10)
    n_step: int = 3
    learning_rate: float = 0.001
    hidden1: int = 128
    hidden2: int = 128
    anneal: float = 0.5
    target_rate: float = 0.01
    reward_scale: float = 10.0
    replay_size: int = 250_000
    update_every: int = 2
    warmup: int = 4000


class Ddpg(Method):
    """An actor that climbs a learned Q, for continuous actions."""

    config_type = DdpgConfig
    config: DdpgConfig
    default_task, needs = {"env": "Pendulum-v1"}, CONTINUOUS
    replay_type, step_cost = Replay, 2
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

    def collect(self, rollout: Rollout) -> Iterator[Arrays]:
        """Play with noise, and yield each step's n-step transitions as the replay keeps them."""
        config = self.config
        noise = drifting_noise(rollout, self.rng)

        def explore(seen: Observation) -> Array:
            if self.done < config.warmup:  # There is no policy yet, so the noise alone acts.
                action = noise(WARMUP_MEMORY)
            else:
                action = self.pi(self.params, seen.own) + config.noise * noise(config.noise_memory)
            return action.clip(-1, 1).astype(np.float32)

        steps = accumulate_rewards(
            rollout.joint_transitions(explore), config.gamma, team_reward=False
        )
        for rows in map(by_learner, multi_step(steps, config.n_step, config.gamma)):
            kept = "own", "action", "next_own", *self.task.replay_columns
            yield {name: rows[name] for name in kept} | {
                "reward": config.reward_scale * rows["reward"],
                "discount": config.gamma * rows["continues"],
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
        # Far from 0, tanh passes almost no gradient, so an actor can get stuck there. A small cost
        # on the output before tanh pulls it back.
        return {"loss": self.config.tanh_cost * mean(row_sum(unsquashed * unsquashed)) - value}

    def descend(self, network: str, loss: Callable[..., Arrays], batch: Arrays) -> Arrays:
        config = self.config
        terms, grads = differentiate(partial(loss, batch=batch), {network: self.params[network]})
        rate = annealed(config.learning_rate, self.done / self.total, config.anneal)
        self.optimizers[network].step(self.params, grads, rate)
        return terms | {f"{network}_loss": terms["loss"]}

    def update(self, batch: Arrays) -> Arrays:
        """Update the critic, and less often the actor, as in TD3 (Fujimoto et al., 2018)."""
        terms = self.descend("critic", self.critic_loss, batch)
        if self.optimizers["critic"].steps % self.config.actor_every == 0:
            terms |= self.descend("actor", self.actor_loss, batch)
        soft_update(self.target, self.params, self.config.target_rate)
        return terms

    def learn(self, rows: Arrays) -> list[Arrays]:
        """Store new experience, and make one update for every `update_every` steps so far."""
        config, updates = self.config, []
        self.replay.add(**rows)
        due = (self.done - config.warmup) // config.update_every
        while self.optimizers["critic"].steps < due and len(self.replay):
            batch = self.replay.sample(self.rng, config.batch_size)
            batch["reward"] /= self.task.largest_return
            updates.append(self.update(batch))
        return updates

    def train(self) -> Rows:
        while self.done < self.total:
            rollout, updates = self.start_rollout(self.config.side_by_side, self.replay.columns), []
            for rows in self.collect(rollout):
                self.count_steps(rollout)
                updates += self.learn(rows)
            self.end_rollout(rollout)
            yield rollout.scores() | self.mean_losses(updates)
