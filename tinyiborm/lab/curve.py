"""Tests during training, so that a learning curve shows the same policy as the final test."""

import math

import numpy as np

from tinyiborm.common import CURVES
from tinyiborm.envs.kind import BOARD_GAME
from tinyiborm.envs.partners import Partner
from tinyiborm.envs.protocol import Rollout, at_once
from tinyiborm.lab.partners import joined
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.runs import for_playing, put_state, state_of
from tinyiborm.methods.assembly import assemble
from tinyiborm.methods.base import Method, Row

POINTS = 20  # the number of tests in a run, at even intervals
SHARE = 0.06  # The tests take about this many steps for each step of training.
# Long episodes may raise the share up to this limit. Beyond the limit, some tests are skipped.
MOST_SHARE = 0.3
FEWEST_EPISODES, FEWEST_AT_THE_END = 5, 20  # in one test, and in the run's last test
SCORES = ("success", "team_return", "mean_return", "mean_steps")
MOST_AGENTS = 8  # In a team of up to this many agents, each agent's return gets a column.


def _scores(rollouts: list[Rollout]) -> Row:
    """The mean scores of a test.

    The number of episodes and the standard deviations are included, for confidence intervals.
    """
    returns, steps, success = (
        np.concatenate([getattr(rollout, name) for rollout in rollouts])
        for name in ("returns", "steps", "success")
    )
    each = {"team_return": returns.sum(1), "mean_return": returns.mean(1), "mean_steps": steps}
    each |= {f"return_{agent}": own for agent, own in enumerate(returns.T)}
    if rollouts[0].seats is not None:
        each["own_return"] = np.concatenate([rollout.own_returns() for rollout in rollouts])
    scores = {"success": success.mean(), "episodes": len(steps)}
    for name, values in each.items():
        scores |= {name: values.mean(), f"{name}_deviation": values.std(ddof=1)}
    return scores


class CurveTester:
    """Tests a copy of the method on a separate copy of the task, so that training is unaffected.

    The size of a test depends on counts of steps and never on the clock, so that a seeded run
    always gives the same curve.
    """

    saved = ("points", "done", "credit", "episode_steps", "trained")

    def __init__(self, plan: Plan, partners: list[Partner]) -> None:
        self.plan, self.partners = plan, partners
        # The number of the last test, and the method's `done` at the last call.
        self.points, self.done = 0, 0
        self.credit = 0.0  # the number of steps that tests may still take
        self.trained = 0.0  # the cost of training so far, measured in test steps
        self.episode_steps = 0.0  # the mean length of the last test's episodes, in steps
        self.twin: Method | None = None  # the copy of the method

    def columns(self, method: Method, row: Row) -> list[str]:
        """The names of the test scores to log. There are none for a board game."""
        if method.needs == BOARD_GAME or type(method).policy is Method.policy:
            return []
        names = [name for name in SCORES if name in row]
        agents = len(method.task.agent_names)
        if "team_return" in names and self.partners:
            names.append("own_return")
        elif "team_return" in names and 1 < agents <= MOST_AGENTS:
            names += [f"return_{agent}" for agent in range(agents)]
        deviations = [f"{name}_deviation" for name in names if name != "success"]
        return [*names, "episodes", *deviations] if names else []

    def after_rollout(self, method: Method, row: Row) -> Row:
        """Return the row's `test_` columns: a test's scores if a test is due, and else NaNs."""
        names, scores = self.columns(method, row), {}
        steps = float(np.nan_to_num(row.get("mean_steps", 1)))
        trained = (method.done - self.done) * (1 if method.unit == "steps" else steps)
        self.credit += SHARE * trained * method.step_cost
        self.trained += trained * method.step_cost
        self.done, point = method.done, POINTS * method.done // method.total
        length = max(self.episode_steps, steps, 1)
        most = self.credit + (MOST_SHARE - SHARE) * self.trained
        if names and point > self.points and (FEWEST_EPISODES * length <= most or point >= POINTS):
            affordable = min(int(self.credit / length), self.plan.kind.side_by_side)
            fewest = FEWEST_AT_THE_END if point >= POINTS else FEWEST_EPISODES
            self.points = point
            if rollouts := self.play(method, max(affordable, fewest), point):
                scores = _scores(rollouts)
                self.episode_steps = float(scores["mean_steps"])
                self.credit -= float(sum(rollout.steps.sum() for rollout in rollouts))
        return {f"test_{name}": scores.get(name, math.nan) for name in names}

    def play(self, method: Method, episodes: int, point: int) -> list[Rollout]:
        """Play the test episodes. The list is empty if testing would disturb the training task."""
        if (kind := self.plan.kind.apart()) is None:
            return []
        if self.twin is None or kind is not self.plan.kind:
            self.twin = assemble(self.plan.method_type, self.plan.config, kind)
            self.twin.task.seating.partners = [joined(partner, kind) for partner in self.partners]
            self.twin.task.seating.inner = kind.test_task(self.twin)
            # The training task already knows whether its copies interfere, so don't probe again.
            self.twin.task.unwrapped.alone = method.task.alone
        put_state(self.twin, for_playing(state_of(method)), whole=False)
        self.twin.rng = np.random.default_rng([self.plan.config.seed, CURVES, point])
        rollouts, count = [], at_once(method.task, episodes)
        for _ in range(episodes // count):
            self.twin.task.reset(self.twin.rng, count)
            rollouts.append(Rollout(self.twin.task, count).finish(self.twin.policy))
        return rollouts

    def close(self) -> None:
        if self.twin and self.plan.kind.apart() is self.plan.kind:
            self.plan.kind.close(self.twin.task)
