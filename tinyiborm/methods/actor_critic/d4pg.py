"""D4PG (Barth-Maron et al., 2018): DDPG with a distributional critic, n-step returns,
prioritised replay, and actors in processes of their own."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import stop_gradient
from tinyiborm.engine.ops import mean
from tinyiborm.engine.replay import PrioritisedReplay
from tinyiborm.envs.protocol import Rollout, Task, stack
from tinyiborm.methods.actor_critic.ddpg import Ddpg, DdpgConfig
from tinyiborm.methods.actor_critic.distributions import Categorical, Mixture, Scalar
from tinyiborm.methods.actor_critic.returns import n_step
from tinyiborm.methods.actor_critic.workers import results
from tinyiborm.methods.base import Row, Rows, setting


@dataclass
class D4pgConfig(DdpgConfig):
    critic: str = setting("categorical", "The return's form.", "categorical", "mixture", "scalar")
    workers: int = setting(2, "Worker processes.", 1, 64)
    n_step: int = setting(5, "Rewards in a return before it bootstraps.", 1, 1000)
    atoms: int = setting(51, "Atoms of the categorical critic.", 2, 1001)
    components: int = setting(5, "Gaussians of the mixture critic.", 1, 100)
    priority: float = setting(0.5, "Replay priority is |TD error| to this power.", 0, 1)

    def unused(self) -> tuple[str, ...]:
        owners = {"atoms": "categorical", "components": "mixture"}
        return tuple(name for name, critic in owners.items() if critic != self.critic)


class Worker(Ddpg):
    """Plays an episode with the weights that it is sent, and returns n-step transitions."""

    config: D4pgConfig

    def __call__(self, job: tuple[int, int, Array, Arrays]) -> tuple[Arrays, Array, Row, Arrays]:
        seed, self.done, self.params["actor"], scales = job
        self.task.restore(scales)
        self.rng = np.random.default_rng(seed)
        self.task.reset(self.rng, 1)
        rollout = Rollout(self.task, 1)
        steps = rollout.transitions(self.explore, gamma=self.config.gamma)
        rows = stack([self.experience(step) | {"stream": step["stream"]} for step in steps])
        sums, left, last = n_step(
            rows["reward"], rows["discount"], rows.pop("stream"), self.config.n_step
        )
        longer = {"reward": sums, "discount": left, "next_own": rows["next_own"][last]}
        return rows | longer, rows["reward"], rollout.scores(), self.task.state()


class D4pg(Ddpg):
    """DDPG with a distributional critic, and actors in processes of their own."""

    config_type = D4pgConfig
    config: D4pgConfig
    saved = (*Ddpg.saved, "reward_range")
    replay_type = PrioritisedReplay
    replay: PrioritisedReplay

    def __init__(self, config: D4pgConfig, task: Task) -> None:
        sizes = {"categorical": config.atoms, "mixture": 3 * config.components, "scalar": 1}
        super().__init__(config, task, sizes[config.critic])
        self.reward_range = np.array([-1e-6, 1e-6])  # the lowest and the highest reward so far

    def return_range(self) -> tuple[float, float]:
        """Every return that the rewards seen so far allow."""
        rewards = self.reward_range / self.task.largest_reward
        low, high = rewards / max(1 - self.config.gamma, 0.001)
        return low, high

    @property
    def head(self) -> Scalar | Categorical | Mixture:
        config = self.config
        if config.critic == "categorical":
            return Categorical(*self.return_range(), config.atoms)
        return Mixture(config.components, self.rng) if config.critic == "mixture" else Scalar()

    def q(self, params: Arrays, own: Array, action: Array) -> Array:
        return self.head.mean(self.q_outputs(params, own, action))

    def return_densities(self) -> tuple[Array, dict[int, Array]]:
        """Returns in the task's units, and Z's density there at some steps from a hard start."""
        head, scale, densities = self.head, self.config.reward_scale, {}
        assert not isinstance(head, Scalar)
        at = np.linspace(*self.return_range(), 4000)

        def start(seed: int) -> float:
            self.task.reset(np.random.default_rng(seed), 1)
            own = self.task.observe().own[0]
            return float(self.q(self.params, own, self.pi(self.params, own)).mean())

        start(min(range(8), key=start))  # This restarts from the one that the critic rates lowest.
        steps = Rollout(self.task, 1, budget=31).transitions(
            lambda seen: self.pi(self.params, seen.own)
        )
        for time, step in list(enumerate(steps))[::10]:
            outputs = self.q_outputs(self.params, step["own"], step["action"])[0]
            densities[time] = head.density(outputs, at) * scale
        return at / scale, densities

    def critic_loss(self, params: Arrays, batch: Arrays) -> Arrays:
        """The distance from Z(s, a) to Σ γᵏ r + γⁿ Z_target(s', π_target(s'))."""
        head, reward, discount = self.head, batch["reward"], batch["discount"]
        later = self.q_outputs(
            self.target, batch["next_own"], self.pi(self.target, batch["next_own"])
        )
        outputs = self.q_outputs(params, batch["own"], batch["action"])
        td_error = reward + discount * head.mean(later) - head.mean(stop_gradient(outputs))
        loss = mean(head.loss(outputs, reward, discount, later) * batch["weight"])
        return {"loss": loss, "td_error": td_error}

    def update(self, batch: Arrays) -> Arrays:
        terms = super().update(batch)
        self.replay.prioritise(
            batch["slot"], (abs(terms["td_error"]) + 0.01) ** self.config.priority
        )
        return terms

    def train(self) -> Rows:
        def next_job() -> tuple[int, int, Array, Arrays]:
            return int(self.rng.integers(2**63)), self.done, self.params["actor"], self.task.state()

        episodes = results(self.config.workers, next_job, Worker, self.config, self.task)
        with closing(episodes):
            while self.done < self.total:
                rows, rewards, scores, scales = next(episodes)
                # Two workers may each have met the run's first reward, and taken it for the unit.
                to_our_unit = self.task.catch_up(scales)
                rows["reward"], rewards = to_our_unit * rows["reward"], to_our_unit * rewards
                seen = np.concatenate([self.reward_range, rewards])
                self.reward_range = np.array([seen.min(), seen.max()])
                yield scores | self.mean_losses(self.learn(rows, steps=int(scores["mean_steps"])))
