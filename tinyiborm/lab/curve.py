"""Tests during training, so that a learning curve shows the policy that is scored."""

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

POINTS = 20
SHARE = 0.06  # The tests take about this many steps of the task for each one of training.
MOST_SHARE = 0.3  # Where episodes are long, they take up to this many, and then fewer are held.
FEWEST_EPISODES, FEWEST_AT_THE_END = 5, 20
SCORES = ("success", "team_return", "mean_return", "mean_steps")
MOST_AGENTS = 8  # that get a column each


def _scores(rollouts: list[Rollout]) -> Row:
    """With the count of episodes and the scores' deviations, which say how sure the means are."""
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
    """Tests a twin of the method, on a task of its own, so that training is left untouched.

    A test's size follows from counts of steps and never from the clock, so that runs repeat.
    """

    saved = ("points", "done", "credit", "episode_steps", "trained")

    def __init__(self, plan: Plan, partners: list[Partner]) -> None:
        self.plan, self.partners = plan, partners
        self.points, self.done = 0, 0
        self.credit = 0.0  # the steps that tests may still take
        self.trained = 0.0  # the cost of training so far, in steps of a test
        self.episode_steps = 0.0  # how long the last test's episodes were
        self.twin: Method | None = None

    def columns(self, method: Method, row: Row) -> list[str]:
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

    def after_round(self, method: Method, row: Row) -> Row:
        """The row's `test_` columns. They are NaN where no test is due."""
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
        """Nothing is played if the task can't be played apart from training."""
        if (kind := self.plan.kind.apart()) is None:
            return []
        if self.twin is None or kind is not self.plan.kind:
            self.twin = assemble(self.plan.method_type, self.plan.config, kind)
            self.twin.task.seating.partners = [joined(partner, kind) for partner in self.partners]
            self.twin.task.seating.inner = kind.test_task(self.twin)
            self.twin.task.unwrapped.alone = method.task.alone  # That spares it a probe of its own.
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
