"""Rebuilds a run's trained method, to inspect, to score, or to play in a user's own loop."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION
from tinyiborm.envs.own_loop import LoopPolicy
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.runs import Run
from tinyiborm.methods.assembly import assemble
from tinyiborm.methods.base import Method


@dataclass
class Trained:
    """A run with its trained method. Leaving the `with` block closes the task's environments."""

    run: Run
    plan: Plan
    method: Method

    @classmethod
    def open(cls, source: str | Path, task: Any = None, plan: Plan | None = None) -> "Trained":
        run = Run.open(source)
        plan = plan or Plan.of(run, task)
        method = assemble(plan.method_type, plan.config, plan.kind)
        run.restore(method)
        return cls(run, plan, method)

    def __enter__(self) -> "Trained":
        return self

    def __exit__(self, *_: object) -> None:
        self.plan.kind.close(self.method.task)


def load(source: str | Path, task: Any = None) -> Any:
    """Load a trained method, in order to inspect it.

    Args:
        source: A run folder, or a shipped model such as "pretrained:iborm".
        task: The task object, if the run was trained on one. A run folder holds no code.

    Returns:
        The method. Its `params` is a dictionary with the weights of each network, and its `config`
        holds its settings. To act in an environment, use `policy` instead.
    """
    return Trained.open(source, task).method


def policy(source: str | Path, task: Any = None, seed: int = 0) -> LoopPolicy:
    """Load a trained policy for use in a loop of your own.

    Args:
        source: A run folder, or a shipped model such as "pretrained:iborm".
        task: The task object, if the run was trained on one. A run folder holds no code.
        seed: Seeds a policy that samples its actions.

    Returns:
        A function `act`. Call `act.reset()` at the start of each episode. Then `act(observations,
        infos, agents)` returns the actions for one step. Observations and actions have the
        environment's own form. `infos` is needed only if it holds action masks, and `agents` only
        to leave out agents that have finished.
    """
    with Trained.open(source, task) as trained:
        trained.method.rng = np.random.default_rng([seed, EVALUATION])
        return LoopPolicy(trained.method, trained.plan.kind.translator(trained.method), task)
