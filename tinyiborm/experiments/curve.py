"""Tests during training, so that a learning curve shows the policy that is scored."""

import math

import numpy as np

from tinyiborm.common import CURVES
from tinyiborm.envs.kind import BOARD_GAME
from tinyiborm.envs.protocol import Rollout
from tinyiborm.experiments.plans import Plan
from tinyiborm.experiments.runs import for_playing, put_state, state_of
from tinyiborm.methods.base import Method, Row

POINTS = 20
SHARE = 0.06  # The tests take about this many steps of the task for each one of training.
SCORES = ("success", "team_return", "own_return", "mean_return", "mean_steps")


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

    def after_round(self, method: Method, row: Row) -> Row:
        """The row's `test_` columns. They are NaN where no test is due."""
        can_play = method.needs != BOARD_GAME and type(method).policy is not Method.policy
        names = [name for name in SCORES if name in row and can_play]
        steps = float(np.nan_to_num(row.get("mean_steps", 1)))
        trained = (method.done - self.done) * (1 if method.unit == "steps" else steps)
        self.credit += SHARE * trained * method.step_cost
        self.done, point, scores = method.done, POINTS * method.done // method.total, {}
        if names and point > self.points and (self.credit > 0 or point >= POINTS):
            affordable = int(self.credit / max(self.episode_steps, steps, 1))
            rollout = self.play(method, min(max(affordable, 1), self.plan.kind.side_by_side), point)
            self.points, self.episode_steps = point, float(rollout.steps.mean())
            self.credit -= float(rollout.steps.sum())
            scores = {"success": 0.0} | rollout.scores()
        return {f"test_{name}": scores.get(name, math.nan) for name in names}

    def play(self, method: Method, episodes: int, point: int) -> Rollout:
        plan = self.plan
        if self.twin is None:
            self.twin = plan.assemble()
            self.twin.socket.seat(plan.partners(test=True))
            self.twin.socket.plug(plan.kind.test_task(self.twin))
        put_state(self.twin, for_playing(state_of(method)), whole=False)
        self.twin.rng = np.random.default_rng([plan.config.seed, CURVES, point])
        self.twin.task.reset(self.twin.rng, episodes)
        return Rollout(self.twin.task, episodes).finish(self.twin.policy)

    def close(self) -> None:
        if self.twin:
            self.plan.close(self.twin)
