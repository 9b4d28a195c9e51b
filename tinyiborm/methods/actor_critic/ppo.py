"""Proximal policy optimisation (Schulman et al., 2017): collect, estimate advantages, improve.

In a team, all agents share one actor and one critic. A critic that sees the whole team's
observations makes it MAPPO (Yu et al., 2022).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import autograd.numpy as anp
import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import log_softmax, mean, pick, row_sum, sample, squared_error
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.envs.credit import credited
from tinyiborm.envs.protocol import Observation, Rollout, Task, by_learner, masked, peek, stack
from tinyiborm.envs.wrappers import Recalling
from tinyiborm.methods.actor_critic.returns import gae, successors
from tinyiborm.methods.actor_critic.sticky import StickyNoise
from tinyiborm.methods.base import Config, LearnerConfig, Method, Rows, setting
from tinyiborm.methods.readers import (
    BeliefReader,
    BottleneckReader,
    EncoderSettings,
    InformationSettings,
    Reader,
    of_reader,
)

MEMORY = 0.6  # At each update, the returns' centre and spread keep this share of their old values.
STRETCH = 128  # An episode gives an update about this many steps at most.
READERS = {"nothing": Reader, "raw": Reader, "code": BottleneckReader, "belief": BeliefReader}


@dataclass
class PpoConfig(InformationSettings, EncoderSettings, LearnerConfig):
    family = "ppo"

    reads: str = setting("nothing", "What it is shown of teammates.", *READERS)
    central_critic: bool = setting(False, "The critic sees every agent's observation: MAPPO.")
    update_every: int = setting(2048, "Steps of the task for each update, roughly.", 1, 1_000_000)
    epochs: int = setting(4, "Passes over an update's transitions.", 1, 100)
    batch_size: int = setting(512, "Transitions for each step of the optimiser.", 2, 100_000)
    gae_lambda: float = setting(0.95, "λ of GAE: 0 trusts the critic, and 1 the rewards.", 0, 1)
    clip: float = setting(0.2, "A probability gains nothing by changing more than this.", 0, 10)
    entropy: float = setting(0.01, "Weight of the entropy bonus, which falls to 0.", 0, 10)
    entropy_floor: float = setting(0.4, "The share of its entropy that it keeps, at first.", 0, 1)
    lambda1: float = setting(1.0, "Weight of PPO's loss, beside a reader's.", 0, 10_000)
    steps: int | None = 1_000_000
    side_by_side: int = 512
    history: int = 3
    learning_rate: float = 0.003

    def unused(self) -> tuple[str, ...]:
        names = [] if self.reads == "code" else list(InformationSettings.settings())
        if self.reads in ("nothing", "raw"):
            names += ["lambda1", *EncoderSettings.settings()]
        # A subclass that declares one of these anew has a use of its own for it.
        ours = PpoConfig.__dataclass_fields__
        return tuple(name for name in names if self.__dataclass_fields__[name] is ours[name])


class Ppo(Method):
    """Proximal policy optimisation. It is scored as it trains: by sampling its actions."""

    config_type: ClassVar[type[Config]] = PpoConfig
    config: PpoConfig
    saved = (*Method.saved, "optimizer", "estimators", "returns", "episode_steps")
    saved += ("advantage_spread", "entropy_boost", "met_no_difference")
    losses: tuple[str, ...] = ("policy_loss", "value_loss", "entropy")
    samples = True
    estimators = of_reader("estimators")

    def __init__(self, config: PpoConfig, task: Task) -> None:
        super().__init__(config, task)
        self.total, self.unit = config.length()
        seen = peek(task)
        self.reads = config.reads != "nothing" and seen.behaviour.size > 0
        self.reader = self.make_reader(seen.behaviour.shape[-1])
        self.losses += self.reader.losses
        self.params = self.reader.init()
        if self.reads:
            self.task = Recalling(task, lambda behaviour: self.read(self.params, behaviour))
            seen = peek(self.task)
        own_params = self.build_encoder(seen)
        if taken := own_params.keys() & {*self.params, "actor", "critic"}:
            raise UserError(f"PPO has weights called {min(taken)} itself: rename yours")
        self.params |= own_params

        z = self.encode(self.params, seen.own[0], seen.behaviour[0])
        more, hidden = 0 if z is None else z[0].size, (config.hidden1, config.hidden2)
        self.actor = MLP(seen.own.shape[-1] + more, *hidden, task.actions, floor=-1)
        halves = (math.ceil(units / 2) for units in hidden)  # One number needs fewer units.
        self.critic = MLP(self.state(seen.own).shape[-1] + more, *halves, 1, floor=-1)
        self.params |= {  # Small first weights are soon outweighed by what is learned.
            "actor": 0.4 * self.actor.init(self.rng, 0.01),
            "critic": 0.4 * self.critic.init(self.rng, 0.1),
        }
        self.optimizer = Adam(self.params)
        self.optimizer.beta2 = 0.99  # A run has only a few thousand of its steps.
        # The critic predicts standardised returns, so the units of reward don't matter.
        self.returns = {"centre": 0.0, "variance": 0.0, "rounds": 0}
        self.advantage_spread, self.entropy_boost = 0.0, 1.0
        self.met_no_difference = False  # between any two rewards or endings, at the last update
        self.episode_steps = float(STRETCH)  # the mean of the last round

    @property
    def shown(self) -> str:
        if type(self).encode is not Ppo.encode:
            return "its own code"
        return self.reader.shows if self.reads else "nothing"

    def make_reader(self, features: int) -> Reader:
        reader_type = READERS[self.config.reads] if self.reads else Reader
        reader = reader_type(self.config, features, self.task.actions, self.rng)
        if isinstance(reader, BottleneckReader):
            reader.measure(reader.make_estimator)
        return reader

    def read(self, params: Arrays, behaviour: Array) -> Array:
        return self.reader.shown(params, self.reader.encode(params, behaviour))

    def build_encoder(self, seen: Observation) -> Arrays:
        """The first weights of whatever a subclass's `encode` or `loss` needs."""
        return {}

    def encode(self, params: Arrays, own: Array, behaviour: Array) -> Any:
        """z: what both networks read beside the agent's own observation, or None."""
        return self.read(params, behaviour) if self.reads else None

    def logits(self, params: Arrays, own: Array, z: Any) -> Array:
        return masked(self.task, own, self.actor(params["actor"], own, z))

    def preferences(self, seen: Observation) -> Array:
        return self.logits(self.params, seen.own, self.encode(self.params, *seen))

    def policy(self, task: Task) -> Array:
        return sample(self.preferences(task.observe()), self.rng)

    def state(self, own: Array) -> Array:
        """What each agent's critic sees. A central one sees all agents, its own agent first."""
        if not self.config.central_critic:
            return own
        return np.concatenate([np.roll(own, -turn, 1) for turn in range(own.shape[1])], 2)

    def value(self, state: Array, own: Array, behaviour: Array) -> Array:
        z = self.encode(self.params, own, behaviour)
        standardised = self.critic(self.params["critic"], state, z)[:, 0]
        return self.returns["centre"] + math.sqrt(self.returns["variance"]) * standardised

    def collect(self, rollout: Rollout) -> Iterator[Arrays]:
        """For each step of the task, a row for each transition that it completes."""
        config, logits = self.config, []
        sticky = StickyNoise(self.rng, len(rollout.live))

        def act(seen: Observation) -> Array:
            logits.append(self.preferences(seen))
            if self.met_no_difference:
                return sticky.sample(logits[-1], rollout.live)
            return sample(logits[-1], self.rng)

        def noted(joint: Arrays) -> Arrays:
            if config.central_critic:
                joint["state"] = self.state(joint["own"])
                joint["next_state"] = self.state(joint["next_own"])
            return joint | {"logits": logits.pop()}

        steps = map(noted, rollout.joint_transitions(act, config.team_reward))
        return map(by_learner, credited(steps, config.gamma, config.team_reward))

    def standardised(self, targets: Array) -> Array:
        """The critic's targets, by a centre and a spread that follow those of the returns."""
        returns = self.returns
        returns["rounds"] += 1
        rate = max(1 - MEMORY, 1 / returns["rounds"])
        shift = rate * (float(targets.mean()) - returns["centre"])
        returns["centre"] += shift
        centred = targets - returns["centre"]
        returns["variance"] += rate * (float(np.square(centred).mean()) - returns["variance"])
        spread = math.sqrt(returns["variance"]) or 1
        # The critic's last bias makes up for the shift, which would otherwise move all its values.
        self.params["critic"][-1] -= shift / spread if returns["rounds"] > 1 else 0
        return centred / spread

    def estimate(self, rows: Arrays) -> Arrays:
        """The rows, with the advantages and the critic's targets that `loss` needs."""
        config, returns = self.config, self.returns
        rewards, discounts = rows["reward"], config.gamma * rows["continues"]
        # This is the one value for all states at which TD errors average 0.
        level = float(rewards.mean()) / max(1 - float(discounts.mean()), 1e-3)
        if not returns["rounds"]:
            returns["centre"] = level

        values = self.value(rows.get("state", rows["own"]), rows["own"], rows["behaviour"])
        successor = successors(rows["stream"])
        next_values, last = values[successor], successor < 0
        after = rows.get("next_state", rows["next_own"]), rows["next_own"], rows["next_behaviour"]
        next_values[last] = self.value(*(column[last] for column in after))
        errors = rewards + discounts * next_values - values
        advantages = gae(errors, config.gae_lambda * discounts, successor)

        targets = self.standardised(values + advantages)

        # If one value fits every step, the advantages are mostly noise, which their own spread
        # would magnify. So they keep the last spread, and count as 0 until there has been one.
        self.met_no_difference = not np.ptp(rewards + discounts * level)
        if not self.met_no_difference:
            self.advantage_spread = float(advantages.std())
        spread = max(self.advantage_spread, advantages.std()) if self.advantage_spread else math.inf
        return rows | {
            "old_log_p": pick(log_softmax(rows["logits"]), rows["action"]),
            "advantage": (advantages - advantages.mean()) / spread,
            "target": targets[:, None],
        }

    def loss(self, params: Arrays, batch: Arrays) -> Arrays:
        config, advantages = self.config, batch["advantage"]
        z = self.encode(params, batch["own"], batch["behaviour"])
        log_p = log_softmax(self.logits(params, batch["own"], z))
        ratio = anp.exp(pick(log_p, batch["action"]) - batch["old_log_p"])
        clipped = anp.clip(ratio, 1 - config.clip, 1 + config.clip)
        policy_loss = mean(anp.maximum(ratio * -advantages, clipped * -advantages))
        values = self.critic(params["critic"], batch.get("state", batch["own"]), z)
        value_loss = squared_error(values, batch["target"])
        entropy = -mean(row_sum(anp.exp(log_p) * log_p))
        bonus = annealed(config.entropy, self.done / self.total, config.anneal)
        loss = policy_loss + value_loss - bonus * self.entropy_boost * entropy
        terms = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return terms | self.reader.loss(params, batch, loss)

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

    def keep_exploring(self, rows: Arrays, entropy: float) -> None:
        """The entropy bonus grows while the policy is too sure for this stage of the run."""
        choices = rows["own"][:, : self.task.actions].sum(1) if self.task.masked else None
        most = np.log(self.task.actions if choices is None else choices).mean()
        floor = self.config.entropy_floor * most * (1 - self.done / self.total)
        change = 1.2 if entropy < floor else 1 / 1.2
        self.entropy_boost = min(max(self.entropy_boost * change, 1.0), 100.0)

    def update(self, steps: list[Arrays]) -> list[Arrays]:
        """Learn from these steps, and empty the list."""
        rows = stack(steps)
        steps.clear()
        if not len(rows["action"]):  # Among partners, the learner's seat may not have moved.
            return []
        updates = self.improve(self.estimate(rows))
        self.keep_exploring(rows, self.mean_losses(updates)["entropy"])
        return updates

    def train(self) -> Rows:
        config, updates = self.config, []
        steps: list[Arrays] = []
        unlearned = 0  # how many steps of the task those hold
        while self.done < self.total:
            wanted = math.ceil(config.update_every / min(self.episode_steps, STRETCH))
            episodes, budget = self.next_round(min(wanted, config.side_by_side))
            self.task.reset(self.rng, episodes)
            rollout = Rollout(self.task, episodes, budget)
            first_stream = len(steps) << 32  # No trajectory runs on from the round before.
            for rows in self.collect(rollout):
                steps.append(rows | {"stream": rows["stream"] + first_stream})
                unlearned += len(rollout.live)
                self.done += len(rollout.live) if self.unit == "steps" else 0
                if unlearned >= 1.25 * config.update_every:  # These episodes are long.
                    updates += self.update(steps)
                    unlearned = 0
            self.done += episodes if self.unit == "episodes" else 0
            self.episode_steps = float(rollout.steps.mean())
            if steps and (unlearned >= config.update_every / 4 or self.done >= self.total):
                updates += self.update(steps)
                unlearned = 0
            if not steps:  # A few that are left over join the next round, and delay the checkpoint.
                yield rollout.scores() | self.mean_losses(updates)
                updates = []
