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
from tinyiborm.methods.actor_critic.workers import Job, Report, SegmentPlayer, results
from tinyiborm.methods.base import Rows, setting


@dataclass
class D4pgConfig(DdpgConfig):
    critic: str = setting("categorical", "The critic's output.", "categorical", "mixture", "scalar")
    workers: int = setting(2, "Worker processes.", 1, 64)
    atoms: int = setting(51, "Atoms of the categorical critic.", 2, 1001)
    components: int = setting(5, "Gaussians of the mixture critic.", 1, 100)
    priority: float = setting(0.5, "Replay priority is |TD error| to this power.", 0, 1)
    steps: int = 250_000
    side_by_side: int = 4
    n_step: int = 5

    def unused(self) -> tuple[str, ...]:
        owners = {"atoms": "categorical", "components": "mixture"}
        return tuple(name for name, critic in owners.items() if critic != self.critic)


class Worker(Ddpg):
    """Plays with the weights that it is sent, and reports n-step transitions."""

    def __init__(self, config: D4pgConfig, task: Task) -> None:
        super().__init__(config, task)
        self.play_segment = SegmentPlayer(self, self.collect)

    def __call__(self, message: tuple[Job, Array]) -> Report:
        job, self.params["actor"] = message
        report = self.play_segment(job)
        return report._replace(results=[stack(report.results)] if report.results else [])


class D4pg(Ddpg):
    """DDPG with a distributional critic, and actors in processes of their own."""

    config_type = D4pgConfig
    config: D4pgConfig
    replay_type = PrioritisedReplay
    replay: PrioritisedReplay

    def __init__(self, config: D4pgConfig, task: Task) -> None:
        sizes = {"categorical": config.atoms, "mixture": 3 * config.components, "scalar": 1}
        super().__init__(config, task, sizes[config.critic])

    def return_range(self) -> tuple[float, float]:
        """The discounted returns seen so far, with room for better and for worse ones."""
        scale = self.config.reward_scale
        low, high = scale * self.task.return_range / self.task.largest_return
        return low - 0.1 * scale, 1.2 * high + 0.1 * scale

    @property
    def head(self) -> Scalar | Categorical | Mixture:
        config = self.config
        if config.critic == "categorical":
            return Categorical(*self.return_range(), config.atoms)
        return Mixture(config.components, self.rng) if config.critic == "mixture" else Scalar()

    def q(self, params: Arrays, own: Array, action: Array) -> Array:
        return self.head.mean(self.q_outputs(params, own, action))

    def return_densities(self) -> tuple[Array, dict[int, Array]]:
        """A grid of returns, and the critic's density over it at a few steps of a hard episode."""
        head, scale, densities = self.head, self.config.reward_scale, {}
        assert not isinstance(head, Scalar)
        at = np.linspace(*self.return_range(), 4000)

        def start(seed: int) -> float:
            self.task.reset(np.random.default_rng(seed), 1)
            own = self.task.observe().own[0]
            return float(self.q(self.params, own, self.pi(self.params, own)).mean())

        # Of eight starts, use the one that the critic rates lowest.
        start(min(range(8), key=start))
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
        def next_job() -> tuple[Job, Array]:
            job = Job(int(self.rng.integers(2**63)), self.done, self.task.saved_state())
            return job, self.params["actor"]

        reports = results(self.config.workers, next_job, Worker, self.config, self.task)
        updates: list[Arrays] = []
        with closing(reports):
            while self.done < self.total:
                self.update_statistics(self.replay.columns)
                report = next(reports)
                to_our_unit = self.task.merge_state(report.task)
                self.done += report.progress
                for rows in report.results:
                    rows["reward"] *= to_our_unit
                    self.task.renormalise(rows, report.task)  # The worker had older statistics.
                    updates += self.learn(rows)
                if report.is_over or self.done >= self.total:
                    yield report.scores | self.mean_losses(updates)
                    updates = []
                else:
                    self.offer_checkpoint()
