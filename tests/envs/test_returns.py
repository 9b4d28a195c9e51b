import random

import numpy as np
import pytest

from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.protocol import Rollout
from tinyiborm.envs.returns import random_policy, score_returns
from tinyiborm.lab.report import describe

pytest.importorskip("pettingzoo")

from tests.shared.scripted import BLANK, Lottery, Once, Script, duel, scored


def test_rivals_are_scored_each_by_its_own_return(tmp_path):
    scores = scored(Script("ab", pay=duel), tmp_path, steps=800)
    assert scores["competitive"] and scores["agent_returns"] == {"a": 3, "b": 0}
    titles, ours = describe("run", scores).splitlines()[1:3]
    assert titles.split() == ["a's", "b's", "steps", "policy"]
    assert ours.split() == ["3.00", "0.00", "1.0", "run"]


@pytest.mark.parametrize(
    "env",
    [
        Script("a", "b", pay=lambda actions: dict.fromkeys(actions, 1)),  # paid in turns
        Script("ab", pay=lambda actions: actions),  # each paid for its own work
        Script("ab", pay=lambda actions: {"a": 0.1, "b": -0.7}),
    ],
)
def test_agents_with_different_rewards_are_not_assumed_to_compete(env):
    assert not HandedKind(env).make().competes


@pytest.mark.parametrize(
    "pay, words, summed",
    [
        (lambda actions: dict.fromkeys(actions, actions["a"]), {}, True),
        (lambda actions: actions, {}, False),
        (lambda actions: actions, {"team_reward": True}, True),
        (lambda actions: actions, {"interests": "shared", "team_reward": False}, True),
    ],
)
def test_returns_are_summed_only_if_rewards_are_shared_or_the_user_says_so(
    pay, words, summed, tmp_path
):
    scores = scored(Script("ab", pay=pay), tmp_path, **words)
    assert scores["one_team"] == summed == ("team return" in describe("run", scores))
    assert scores["team_return"] == pytest.approx(sum(scores["agent_returns"].values()))


class Noise(Lottery):
    """Draws from all of its generators at each of three steps."""

    def step(self, action):
        twins = self.parts["generator"] + self.parts["twin"]
        self.drawn += [np.random.random(), random.random(), *(each.random() for each in twins)]
        return BLANK, 0.0, len(self.drawn) == 12, False, {}


def test_no_two_generators_or_steps_draw_the_same_numbers(rng):
    env = Noise(None)
    env.drawn, env.parts["twin"] = [], [np.random.default_rng(0)]
    task = HandedKind(env).make()
    task.reset(rng, 1)
    Rollout(task, 1).finish(random_policy(rng))
    assert len(set(task.inner.pool[0].env.drawn)) == 12


def test_random_play_is_evaluated_on_the_same_episodes_as_the_policy():
    task = HandedKind(Lottery("generator")).make()
    scores = score_returns(task, lambda _: np.zeros((3, 1), int), 6, 0, lambda *_: 0, 3)
    assert scores["mean_return"] == scores["baselines"]["random"]["mean_return"]


def test_success_has_a_wilson_interval_and_a_run_remembers_that_it_can_succeed():
    task = HandedKind(Once(info={"success": True})).make()
    scores = score_returns(task, lambda _: np.zeros((10, 1), int), 10, 0, lambda *_: 0)
    assert scores["success_interval"] == pytest.approx([10 / (10 + 1.96**2), 1], abs=1e-4)
    silent = HandedKind(Once()).make()
    silent.restore(task.saved_state())
    assert silent.step(np.zeros((1, 1), int)).success.tolist() == [False]
