"""VDN and QMIX, on games whose values are known."""

import signal
from itertools import product

import numpy as np
import pytest
from conftest import assert_matches_finite_differences, assert_same_run, build, trained

import tinyiborm
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.ops import mean
from tinyiborm.envs.protocol import Observation, Rollout, Step, peek
from tinyiborm.lab.logbook import Interrupted

BOTH = pytest.mark.parametrize("algo", ["vdn", "qmix"])
PAIRS = np.array(list(product(range(2), repeat=2)))
AT_RANDOM = {"epsilon": 1.0, "steps": 8000, "update_every": 16, "side_by_side": 64, "anneal": 1.0}
AT_RANDOM |= {"learning_rate": 0.01, "target_rate": 0.1, "hidden1": 16, "hidden2": 16, "gamma": 0.9}
AT_RANDOM |= {"reward_scale": 6.0, "repeat_actions": False}


class Stages:
    """Two agents play `payoffs[stage]`, and the first one's action picks the next stage, if any."""

    actions = 2

    def __init__(self, *payoffs):
        self.payoffs = np.array(payoffs, float)

    def reset(self, rng, episodes):
        self.stage = np.zeros(episodes, int)

    def keep(self, running):
        self.stage = self.stage[running]

    def sight(self, stage):
        """Each agent sees the stage, and its own number."""
        return np.c_[np.eye(3)[[stage, stage]], np.eye(2)].astype(np.float32)

    def observe(self):
        return Observation(np.array([self.sight(stage) for stage in self.stage]), None)

    def step(self, actions):
        reward = self.payoffs[self.stage, actions[:, 0], actions[:, 1]][:, None] * [0.25, 0.75]
        over = (self.stage > 0) | (len(self.payoffs) == 1)
        self.stage = 1 + actions[:, 0]
        return Step(reward, None, over, over & False)


def values(method, stage=0, present=(True, True)):
    """In the task's own units."""
    method.task.is_learning = False  # These observations must not move the statistics.
    method.task.reset(None, 4)
    method.task.unwrapped.inner.stage[:] = stage
    learned = method.team_value(method.params, method.task.observe().own, PAIRS, np.array(present))
    unit = method.task.reward_unit * method.task.largest_return
    return learned.reshape(2, 2) * unit / method.config.reward_scale


def greedy_return(method):
    method.task.reset(None, 1)
    return Rollout(method.task, 1).finish(method.policy).returns.sum()


@BOTH
def test_an_additive_game_is_learned_exactly(algo):
    payoff = np.add.outer([1, -2], [0, 3])
    method = trained(algo, task=Stages(payoff), **AT_RANDOM)
    assert values(method) == pytest.approx(payoff, abs=0.05)
    assert greedy_return(method) == 4


@pytest.mark.parametrize(
    "algo, fit, first_stage, earned",
    [("vdn", [[-1.5, 2.5], [2.5, 6.5]], [7, 6.5], 7), ("qmix", [[0, 1], [1, 8]], [7, 8], 8)],
)
def test_only_qmix_solves_the_two_step_game(algo, fit, first_stage, earned):
    """From the QMIX paper. VDN's `fit` is the least-squares one: row mean + column mean − mean."""
    game = Stages(np.zeros((2, 2)), np.full((2, 2), 7), [[0, 1], [1, 8]])
    method = trained(algo, task=game, **AT_RANDOM)
    assert values(method, stage=2) == pytest.approx(np.array(fit), abs=0.25)
    assert values(method)[:, 0] == pytest.approx(0.9 * np.array(first_stage), abs=0.25)
    assert greedy_return(method) == earned


class Leaving(Stages):
    """The second agent leaves after the first stage. In the second, action 1 is forbidden."""

    masked = True

    def sight(self, stage):
        return np.c_[[[1, stage == 0]] * 2, super().sight(stage)].astype(np.float32)

    def step(self, actions):
        assert not actions[self.stage > 0].any()
        acting = np.c_[self.stage >= 0, self.stage == 0]
        step = super().step(actions)
        return step._replace(acting=acting, finished=np.c_[step.terminated, acting[:, 0]])


@pytest.mark.parametrize("algo, double", [("vdn", False), ("qmix", True)])
def test_forbidden_actions_and_absent_agents_add_nothing_to_a_value(algo, double):
    game = Leaving([[0, 1], [0, 1]], np.full((2, 2), -4), np.full((2, 2), -2))
    method = trained(algo, task=game, double=double, **AT_RANDOM)
    assert values(method) == pytest.approx(np.array([[-3.6, -2.6], [-1.8, -0.8]]), abs=0.1)
    assert values(method, 1, present=(True, False))[0] == pytest.approx([-4, -4], abs=0.1)


@BOTH
def test_the_team_value_never_falls_as_a_utility_rises(algo, rng):
    method = build(algo, env="foraging-8x8-3p-2f")
    params = {name: rng.normal(size=value.shape) for name, value in method.params.items()}
    own = rng.normal(size=(200, *peek(method.task).own.shape[1:]))
    chosen = rng.normal(size=(200, 3))
    for rise in np.eye(3):
        gain = method.mix(params, chosen + rise, own) - method.mix(params, chosen, own)
        assert gain.min() >= 0 and gain.mean() > 0.5


@BOTH
def test_the_team_values_gradient(algo, rng):
    method = build(algo, env="foraging-8x8-3p-2f")
    own = rng.normal(size=(8, *peek(method.task).own.shape[1:])).astype(np.float32)
    actions, present = rng.integers(6, size=(8, 3)), rng.random((8, 3)) < 0.8

    def value(params):
        return mean(method.team_value(params, own, actions, present))

    terms, grads = differentiate(lambda params: {"loss": value(params)}, method.params)
    assert terms["loss"].dtype == np.float32
    assert_matches_finite_differences(value, method.params, grads)


def test_qmix_resumes_exactly_on_foraging(tmp_path):
    settings = {"env": "foraging-5x5-2p-2f", "steps": 1500, "side_by_side": 8, "warmup": 100}
    whole = tinyiborm.train("qmix", tmp_path / "whole", **settings)
    halves = tmp_path / "halves"

    def stop_halfway(method, row):
        if method.done > 700:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted):
        tinyiborm.train("qmix", halves, watch=stop_halfway, **settings)
    assert 700 < tinyiborm.load(halves).done < 1500
    assert_same_run(whole, tinyiborm.train(out=halves, resume=True))
