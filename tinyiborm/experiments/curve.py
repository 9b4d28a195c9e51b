"""Tests during training, so that a learning curve shows the policy that is scored."""

import math
from dataclasses import replace

import numpy as np

from tinyiborm.common import CURVES
from tinyiborm.envs.kind import BOARD_GAME
from tinyiborm.envs.protocol import Rollout, at_once
from tinyiborm.experiments.plans import Plan
from tinyiborm.experiments.runs import for_playing, put_state, state_of
from tinyiborm.methods.base import Method, Row

POINTS = 20
SHARE = 0.06  # The tests take about this many steps of the task for each one of training.
SCORES = ("success", "team_return", "mean_return", "mean_steps")
MOST_AGENTS = 8  # that get a column each


def _scores(rollout: Rollout) -> Row:
    """With the count of episodes and the returns' deviations, which say how sure the means are."""
    episodes = len(rollout.returns)
    returns = {"team_return": rollout.returns.sum(1)}
    returns |= {f"return_{agent}": own for agent, own in enumerate(rollout.returns.T)}
    if rollout.seats is not None:
        returns["own_return"] = rollout.own_returns()
    scores = {"success": 0.0, "episodes": episodes} | rollout.scores()
    for name, values in returns.items():
        scores[name] = values.mean()
        scores[f"{name}_deviation"] = values.std(ddof=1) if episodes > 1 else math.nan
    return scores


class CurveTester:
    """Tests a twin of the method, on a task of its own, so that training is left untouched.

    A test's size follows from counts of steps and never from the clock, so that runs repeat.
    """

    saved = ("points", "done", "credit", "episode_steps")

    def __init__(self, plan: Plan) -> None:
        self.plan, self.points, self.done = plan, 0, 0
        self.credit = 0.0  # the steps that tests may still take
        self.episode_steps = 0.0  # how long the last test's episodes were
        self.twin: Method | None = None

    def columns(self, method: Method, row: Row) -> list[str]:
        if method.needs == BOARD_GAME or type(method).policy is Method.policy:
            return []
        names = [name for name in SCORES if name in row]
        if "team_return" not in names:
            return names
        agents = len(method.seating.agent_names)
        if any(self.plan.gather().values()):
            returns = ["own_return"]
        else:
            returns = [f"return_{agent}" for agent in range(agents) if 1 < agents <= MOST_AGENTS]
        deviations = [f"{name}_deviation" for name in ("team_return", *returns)]
        return [*names, *returns, "episodes", *deviations]

    def after_round(self, method: Method, row: Row) -> Row:
        """The row's `test_` columns. They are NaN where no test is due."""
        names, scores = self.columns(method, row), {}
        steps = float(np.nan_to_num(row.get("mean_steps", 1)))
        trained = (method.done - self.done) * (1 if method.unit == "steps" else steps)
        self.credit += SHARE * trained * method.step_cost
        self.done, point = method.done, POINTS * method.done // method.total
        if names and point > self.points and (self.credit > 0 or point >= POINTS):
            affordable = int(self.credit / max(self.episode_steps, steps, 1))
            episodes = at_once(method.task, min(max(affordable, 1), self.plan.kind.side_by_side))
            self.points = point
            if rollout := self.play(method, episodes, point):
                self.episode_steps = float(rollout.steps.mean())
                self.credit -= float(rollout.steps.sum())
                scores = _scores(rollout)
        return {f"test_{name}": scores.get(name, math.nan) for name in names}

    def play(self, method: Method, episodes: int, point: int) -> Rollout | None:
        """None if the task can't be played apart from training."""
        if (kind := self.plan.kind.apart()) is None:
            return None
        if self.twin is None or kind is not self.plan.kind:
            plan = replace(self.plan, kind=kind)
            self.twin = plan.assemble()
            self.twin.seating.partners = plan.partners(test=True)
            self.twin.seating.inner = kind.test_task(self.twin)
            self.twin.seating.bare.alone = method.task.alone  # That spares it a probe of its own.
        put_state(self.twin, for_playing(state_of(method)), whole=False)
        self.twin.rng = np.random.default_rng([self.plan.config.seed, CURVES, point])
        self.twin.task.reset(self.twin.rng, episodes)
        return Rollout(self.twin.task, episodes).finish(self.twin.policy)

    def close(self) -> None:
        if self.twin and self.plan.kind.apart() is self.plan.kind:
            self.plan.close(self.twin)
