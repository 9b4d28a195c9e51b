"""Proximal policy optimisation (Schulman et al., 2017): collect, estimate advantages, improve.

Read `collect`, `estimate`, `loss`, `improve` and `train`, in that order. In a team, all agents
share one actor and one critic. A critic that sees the whole team's observations makes it MAPPO (Yu
et al., 2022).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import mean, one_hot, squared_error
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.envs.accumulation import accumulate_rewards
from tinyiborm.envs.kind import ANY_ACTIONS
from tinyiborm.envs.protocol import Observation, Rollout, Task, by_learner, masked, peek, stack
from tinyiborm.envs.wrappers import Recalling
from tinyiborm.methods.actor_critic import ppo_additions as additions
from tinyiborm.methods.actor_critic.policies import Gaussian, Softmax
from tinyiborm.methods.base import Config, LearnerConfig, Method, Rows, setting
from tinyiborm.methods.exploration import StickyNoise
from tinyiborm.methods.readers import (
    BeliefReader,
    BottleneckReader,
    EncoderSettings,
    InformationSettings,
    Reader,
)
from tinyiborm.methods.returns import gae, successors

SEGMENT = 128  # T in the paper: each parallel episode gives an update at most this many steps.
READERS = {"nothing": Reader, "raw": Reader, "code": BottleneckReader, "belief": BeliefReader}


@dataclass
class PpoConfig(additions.AdditionSettings, InformationSettings, EncoderSettings, LearnerConfig):
    families = LearnerConfig.families | {"ppo"}

    reads: str = setting("nothing", "What the policy is shown of teammates.", *READERS)
    central_critic: bool = setting(False, "The critic sees every agent's observation: MAPPO.")
    update_every: int = setting(2048, "Steps of the task between two updates.", 1, 1_000_000)
    epochs: int = setting(6, "Passes over an update's transitions.", 1, 100)
    batch_size: int = setting(512, "Transitions for each step of the optimiser.", 2, 100_000)
    gae_lambda: float = setting(0.95, "λ of GAE: 0 trusts the critic, and 1 the rewards.", 0, 1)
    clip: float = setting(0.2, "ε: the ratio of probabilities is clipped to 1 ± ε.", 0, 10)
    entropy: float = setting(0.01, "Weight of the entropy bonus, which falls to 0.", 0, 10)
    lambda1: float = setting(1.0, "Weight of PPO's loss, beside a reader's.", 0, 10_000)
    steps: int | None = 1_000_000
    side_by_side: int = 512
    history: int = 3
    learning_rate: float = 0.0015

    def unused(self) -> tuple[str, ...]:
        names = [] if self.reads == "code" else list(InformationSettings.settings())
        if self.reads in ("nothing", "raw"):
            names += ["lambda1", *EncoderSettings.settings()]
        # If a subclass declares one of these settings again, then the subclass uses it.
        ours = PpoConfig.__dataclass_fields__
        return tuple(name for name in names if self.__dataclass_fields__[name] is ours[name])


class Ppo(Method):
    """Proximal policy optimisation, for discrete or continuous actions."""

    config_type: ClassVar[type[Config]] = PpoConfig
    config: PpoConfig
    needs, restarts = ANY_ACTIONS, True
    saved = (*Method.saved, "optimizer", "estimators", "episode_steps")
    saved += ("value_scale", "advantage_scale", "entropy_floor")
    losses: tuple[str, ...] = ("policy_loss", "value_loss", "entropy")
    losses += ("approx_kl", "clip_fraction", "explained_variance")

    def __init__(self, config: PpoConfig, task: Task) -> None:
        super().__init__(config, task)
        self.total, self.unit = config.length()
        self.samples = not self.task.continuous  # A Gaussian policy is scored on its mean.
        self.distribution = Softmax() if self.samples else Gaussian(task.actions)
        self.build_networks(self.build_reader())
        self.optimizer = Adam(self.params)
        self.optimizer.beta2 = config.adam_beta2
        self.episode_steps = float(SEGMENT)  # the mean length of the last rollout's episodes
        # The share of the returns' variance that the critic explains.
        self.explained_variance: Any = math.nan
        self.value_scale = additions.ValueScale(config.standardise_values, config.preserve_values)
        self.advantage_scale = additions.AdvantageScale(config.wait_for_signal)
        self.entropy_floor = additions.EntropyFloor(config.entropy_floor)

    def logits(self, params: Arrays, own: Array, z: Any) -> Array:
        """The actor's outputs. For continuous actions, they are the means."""
        return masked(self.task, own, self.actor(params["actor"], own, z))

    def preferences(self, seen: Observation) -> Array:
        return self.logits(self.params, seen.own, self.encode(self.params, *seen))

    def policy(self, task: Task) -> Array:
        outputs = self.preferences(task.observe())
        if self.samples:
            return self.distribution.sample(self.params, outputs, self.rng)
        return outputs.clip(-1, 1)

    def state(self, own: Array) -> Array:
        """The input of each agent's critic.

        A central critic sees all the agents' observations, starting with its own agent's.
        """
        if not self.config.central_critic:
            return own
        return np.concatenate([np.roll(own, -turn, 1) for turn in range(own.shape[1])], 2)

    def value(self, state: Array, own: Array, behaviour: Array) -> Array:
        z = self.encode(self.params, own, behaviour)
        return self.value_scale.values(self.critic(self.params["critic"], state, z)[:, 0])

    def collect(self, rollout: Rollout) -> Iterator[Arrays]:
        """Play, and yield the transitions that each step of the task completes."""
        config, sticky = self.config, StickyNoise(rollout, self.rng)
        drawn: Arrays = {}  # the last actions, and their log-probabilities

        def act(seen: Observation) -> Array:
            outputs = self.preferences(seen)
            if config.sticky_noise and self.samples and self.advantage_scale.is_waiting:
                action = sticky.sample(outputs)
            else:
                action = self.distribution.sample(self.params, outputs, self.rng)
            drawn["action"] = action  # PPO learns from a continuous action before it is clipped.
            drawn["old_log_p"] = self.distribution.log_p(self.params, outputs, action)
            return action if self.samples else action.clip(-1, 1)

        def completed(joint: Arrays) -> Arrays:
            if config.central_critic:
                joint["state"] = self.state(joint["own"])
                joint["next_state"] = self.state(joint["next_own"])
            return joint | drawn

        steps = map(completed, rollout.joint_transitions(act, config.team_reward))
        return map(by_learner, accumulate_rewards(steps, config.gamma, config.team_reward))

    def estimate(self, rows: Arrays) -> Arrays:
        """Add each row's advantage (the paper's equations 11 and 12) and its value target."""
        rewards, discounts = rows["reward"], self.config.gamma * rows["continues"]
        self.value_scale.start_at(additions.constant_value(rewards, discounts))
        values = self.value(rows.get("state", rows["own"]), rows["own"], rows["behaviour"])

        # A row's next value is that of its successor. Only the last rows need the critic again.
        successor = successors(rows["trajectory"])
        next_values, last = values[successor], successor < 0
        after = rows.get("next_state", rows["next_own"]), rows["next_own"], rows["next_behaviour"]
        next_values[last] = self.value(*(column[last] for column in after))

        errors = rewards + discounts * next_values - values
        advantages = gae(errors, self.config.gae_lambda * discounts, successor)
        returns = values + advantages
        self.explained_variance = 1 - advantages.var() / (returns.var() or math.nan)
        return rows | {
            "advantage": self.advantage_scale.standardised(advantages, rewards, discounts),
            "target": self.value_scale.targets(returns, self.params["critic"])[:, None],
        }

    def loss(self, params: Arrays, batch: Arrays) -> Arrays:
        """The paper's equation (9), with its sign flipped so that it is minimised."""
        config, advantages = self.config, batch["advantage"]
        z = self.encode(params, batch["own"], batch["behaviour"])
        outputs = self.logits(params, batch["own"], z)
        log_p, entropy = self.distribution.log_p_and_entropy(params, outputs, batch["action"])
        ratio = anp.exp(log_p - batch["old_log_p"])
        clipped = anp.clip(ratio, 1 - config.clip, 1 + config.clip)
        policy_loss = mean(anp.maximum(ratio * -advantages, clipped * -advantages))  # equation (7)
        values = self.critic(params["critic"], batch.get("state", batch["own"]), z)
        value_loss = squared_error(values, batch["target"])

        bonus = annealed(config.entropy, self.done / self.total, config.anneal)
        loss = policy_loss + value_loss - bonus * self.entropy_floor.boost * entropy
        if not self.samples:
            loss = loss + config.bound_cost * additions.out_of_bounds(outputs)
        terms = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        terms |= self.diagnostics(stop_gradient(log_p) - batch["old_log_p"])
        return terms | self.with_reader_terms(params, batch, loss)

    def diagnostics(self, log_ratio: Array) -> Arrays:
        """How far the policy has moved since it collected the batch, and how good the critic is."""
        change = np.expm1(log_ratio)  # the ratio minus 1
        return {
            "approx_kl": mean(change - log_ratio),  # Schulman's estimate, which is never negative
            "clip_fraction": mean(np.abs(change) > self.config.clip),
            "explained_variance": self.explained_variance,
        }

    def improve(self, rows: Arrays) -> list[Arrays]:
        """Several passes over the rows, in random minibatches."""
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

    def update(self, steps: list[Arrays]) -> list[Arrays]:
        """Learn from these steps, and empty the list."""
        rows = stack(steps)
        steps.clear()
        if not len(rows["action"]):  # Among partners, the learner may not have had a turn yet.
            return []
        updates = self.improve(self.estimate(rows))
        if self.samples:
            actions, entropy = self.task.actions, self.mean_losses(updates)["entropy"]
            choices = rows["own"][:, :actions].sum(1) if self.task.masked else actions
            self.entropy_floor.adjust(entropy, choices, self.done / self.total)
        return updates

    def train(self) -> Rows:
        """The paper's Algorithm 1. Enough episodes run in parallel to fill an update."""
        config, updates = self.config, []
        steps: list[Arrays] = []
        collected = 0  # the number of steps of the task in `steps`
        while self.done < self.total:
            wanted = math.ceil(config.update_every / min(self.episode_steps, SEGMENT))
            rollout = self.start_rollout(min(wanted, config.side_by_side))
            # This offset keeps the new trajectory ids apart from those of the leftover steps.
            first_trajectory = len(steps) << 32
            for rows in self.collect(rollout):
                steps.append(rows | {"trajectory": rows["trajectory"] + first_trajectory})
                collected += len(rollout.live)
                # Once no new episodes start, wait for up to 25% more steps, so that the running
                # episodes can end before the update.
                if collected >= config.update_every * (1 if rollout.is_restarting else 1.25):
                    updates += self.update(steps)
                    collected = 0
                    self.count_steps(rollout)
                    self.update_statistics({})
            self.end_rollout(rollout)
            self.episode_steps = float(rollout.steps.mean())
            if steps and (collected >= config.update_every / 4 or self.done >= self.total):
                updates += self.update(steps)
                collected = 0
            if not steps:  # Leftover steps join the next rollout, so no checkpoint is possible yet.
                yield rollout.scores() | self.mean_losses(updates)
                updates = []

    # The methods below build the networks, and let them read teammates' behaviour.

    def build_reader(self) -> Observation:
        """Set up the reader, and return a sample observation as the networks will see it."""
        config, behaviour = self.config, peek(self.task).behaviour
        self.reads = config.reads != "nothing" and behaviour.size > 0
        self.reader = self.make_reader(behaviour.shape[-1])
        self.losses += self.reader.losses
        self.estimators = self.reader.estimators
        self.params = self.reader.init()
        if self.reads:
            self.task = Recalling(self.task, lambda behaviour: self.read(self.params, behaviour))
        return peek(self.task)

    def make_reader(self, features: int) -> Reader:
        reader_type = READERS[self.config.reads] if self.reads else Reader
        if reader_type is not Reader and self.task.continuous:
            raise UserError(f"--reads {self.config.reads} needs discrete actions to classify")
        reader = reader_type(self.config, features, self.task.actions, self.rng)
        if isinstance(reader, BottleneckReader):
            reader.measure(reader.make_estimator)
        return reader

    def build_networks(self, seen: Observation) -> None:
        config, own_params = self.config, self.build_encoder(seen)
        if taken := own_params.keys() & {*self.params, "actor", "critic", "log_std"}:
            raise UserError(f"PPO has weights called {min(taken)} itself: rename yours")
        self.params |= own_params
        z = self.encode(self.params, seen.own[0], seen.behaviour[0])
        more, floor = 0 if z is None else z[0].size, config.relu_floor
        hidden = config.hidden1, config.hidden2
        self.actor = MLP(seen.own.shape[-1] + more, *hidden, self.task.actions, floor=floor)
        critic_hidden = (math.ceil(config.critic_width * units) for units in hidden)
        self.critic = MLP(self.state(seen.own).shape[-1] + more, *critic_hidden, 1, floor=floor)
        self.params["actor"] = config.init_scale * self.actor.init(self.rng, 0.01)
        self.params["critic"] = config.init_scale * self.critic.init(self.rng, 0.1)
        self.params |= self.distribution.init()

    def build_encoder(self, seen: Observation) -> Arrays:
        """The initial weights of any networks that a subclass's `encode` or `loss` uses."""
        return {}

    def encode(self, params: Arrays, own: Array, behaviour: Array) -> Any:
        """z: what both networks read beside the agent's own observation, or None."""
        return self.read(params, behaviour) if self.reads else None

    def with_reader_terms(self, params: Arrays, batch: Arrays, loss: Array) -> Arrays:
        """A reader that learns adds its own terms to PPO's loss."""
        if not self.reader.losses:
            return {"loss": loss}
        behaviour = batch["next_behaviour"]  # This shows the actions that teammates took at step t.
        actions = one_hot(batch["teammate_actions"], self.task.actions)
        z = self.reader.encode(params, behaviour)
        self.reader.fit(behaviour, actions, z)
        return self.reader.loss(params, behaviour, actions, z, loss)

    def read(self, params: Arrays, behaviour: Array) -> Array:
        return self.reader.shown(params, self.reader.encode(params, behaviour))

    @property
    def shown(self) -> str:
        if type(self).encode is not Ppo.encode:
            return "its own code"
        return self.reader.shows if self.reads else "nothing"
