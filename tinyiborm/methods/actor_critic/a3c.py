"""A3C (Mnih et al., 2016): A2C in processes that share their weights, without a lock."""

from contextlib import closing
from dataclasses import dataclass

from tinyiborm.common import Arrays
from tinyiborm.engine.optim import copy
from tinyiborm.envs.protocol import Task
from tinyiborm.methods.actor_critic.a2c import A2c, A2cConfig
from tinyiborm.methods.actor_critic.workers import Job, Report, SegmentPlayer, SharedArrays, results
from tinyiborm.methods.base import Rows, setting


@dataclass
class A3cConfig(A2cConfig):
    workers: int = setting(2, "Worker processes.", 1, 64)


class Worker(A2c):
    """Acts and computes gradients with its own copy of the weights, and updates the shared copy."""

    def __init__(self, config: A3cConfig, task: Task, shared: list[SharedArrays]) -> None:
        super().__init__(config, task)
        self.shared, self.shared_m, self.shared_v = (part.views() for part in shared)
        self.play_segment = SegmentPlayer(self, self.learn_from)

    def apply(self, grads: Arrays, learning_rate: float) -> None:
        """Take a step of Adam on the shared weights.

        Adam works on copies of its moments. Another worker may be halfway through updating the
        shared second moment v, which can then be negative.
        """
        adam = self.optimizer
        adam.m, adam.v = copy(self.shared_m), copy(self.shared_v)
        adam.step(self.shared, grads, learning_rate)
        for name in grads:
            self.shared_m[name][:], self.shared_v[name][:] = adam.m[name], adam.v[name]
        self.params = copy(self.shared)

    def __call__(self, message: tuple[Job, int]) -> Report:
        job, self.optimizer.steps = message
        self.params = copy(self.shared)
        return self.play_segment(job)


class A3c(A2c):
    """A2C in several processes at once.

    The parent hands out seeds, counts progress, and copies the shared state for checkpoints.
    """

    config_type = A3cConfig
    config: A3cConfig

    def train(self) -> Rows:
        adam = self.optimizer
        shared = [SharedArrays(part) for part in (self.params, adam.m, adam.v)]

        def next_job() -> tuple[Job, int]:
            job = Job(int(self.rng.integers(2**63)), self.done, self.task.saved_state())
            return job, adam.steps

        reports = results(self.config.workers, next_job, Worker, self.config, self.task, shared)
        updates: list[Arrays] = []
        with closing(reports):
            while self.done < self.total:
                self.update_statistics({})
                report = next(reports)
                self.task.merge_state(report.task)
                self.params, adam.m, adam.v = (copy(part.views()) for part in shared)
                adam.steps += len(report.results)
                self.done += report.progress
                updates += report.results
                if report.is_over or self.done >= self.total:
                    yield report.scores | self.mean_losses(updates)
                    updates = []
                else:
                    self.offer_checkpoint()
