"""Whatever a user's `Task` hands over is learned from rightly, or refused by name."""

import numpy as np
import pytest
from conftest import build

import tinyiborm
from tinyiborm import Step, UserError
from tinyiborm.envs.protocol import Rollout

pytest.importorskip("pettingzoo")

from toys import Cue, Endless

from tests.shared.cues import success


class Reusing(Cue):
    def reset(self, rng, episodes):
        super().reset(rng, episodes)
        self.seen = super().observe()[0].astype(np.float32)

    def observe(self):
        return self.seen, super().observe()[1]

    def step(self, actions):
        step = super().step(actions)
        self.seen[:], actions[:] = 0, 0
        return step


class Listing(Cue):
    """Lists of integers, and end flags of 0 and 1."""

    def observe(self):
        return [part.astype(int).tolist() for part in super().observe()]

    def step(self, actions):
        return Step(*(part.astype(int).tolist() for part in super().step(actions)))


class Offset(Cue):
    def observe(self):
        own, behaviour = super().observe()
        return 200 + 55 * own, behaviour + 255


@pytest.mark.parametrize(
    "task", [Reusing(), Listing(), Listing(learners=1), Cue(learners=1), Cue(255), Offset()]
)
@pytest.mark.parametrize("algo", ["iborm", "a2c"])
def test_a_task_with_unconventional_arrays_is_learned_like_a_plain_one(algo, task, tmp_path):
    assert success(algo, task, tmp_path) >= (0.9 if algo == "a2c" else 1)  # A2C samples.


@pytest.mark.parametrize(
    "call, field, spoil, words",
    [
        ("observe", 0, lambda x: x[:, 0], ["`own`", "(1, 3)", "(1, learners, features)"]),
        ("observe", 0, lambda x: x * np.nan, ["`own`", "NaN"]),
        ("observe", 0, lambda x: [["a"]], ["`own`", "numbers"]),
        ("observe", 1, lambda x: x[:, :1], ["`behaviour`", "(1, 1, 1, 2)", "(1, 2, teammates"]),
        ("step", 0, lambda x: x[:, 0], ["`rewards`", "(8,)", "(8, 2)"]),
        ("step", 0, lambda x: x + np.inf, ["`rewards`", "inf"]),
        ("step", 1, lambda x: x + 3, ["`teammate_actions`", "-1 to 2"]),
        ("step", 2, lambda x: x[:, None], ["`terminated`", "(8, 1)", "(8,)"]),
        ("step", 3, lambda x: x + 0.5, ["`truncated`", "0.5", "0 to 1"]),
    ],
)
def test_a_wrong_field_is_named_before_anything_is_written(call, field, spoil, words, tmp_path):
    task = Cue()
    honest = getattr(task, call)

    def spoiled(*args):
        parts = list(honest(*args))
        parts[field] = spoil(parts[field])
        return parts

    setattr(task, call, spoiled)
    with pytest.raises(UserError) as error:
        tinyiborm.train(out=tmp_path / "run", task=task)
    assert all(word in str(error.value) for word in words), error.value
    assert not (tmp_path / "run").exists()


def test_nan_during_a_run_is_attributed_to_the_task(tmp_path):
    task = Cue()
    with pytest.raises(UserError, match="task's `own` holds NaN") as error:
        tinyiborm.train(out=tmp_path, task=task, watch=lambda *_: setattr(task, "height", np.nan))
    assert "learning" not in str(error.value)


def test_an_episode_that_never_ends_is_cut_off_and_bootstraps(tmp_path, rng):
    run = tinyiborm.train("dqn", tmp_path, task=Endless(), time_limit=20, episodes=4)
    scores = tinyiborm.evaluate(run, task=Endless(), episodes=2)
    assert scores["mean_steps"] == scores["cut_off_at"] == 20
    assert tinyiborm.load(run, Endless()).replay.columns["continues"][: 4 * 20 * 2].all()
    task = build("dqn", Endless()).task
    task.reset(rng, 1)
    assert Rollout(task, 1).finish(lambda _: np.zeros((1, 2), int)).steps[0] == 10_000


@pytest.mark.parametrize("team_reward", [False, True])
def test_the_team_reward_is_used_for_learning_and_not_for_scores(team_reward):
    method = build("dqn", Cue(), team_reward=team_reward, steps=8, reward_scale=1.0)
    (row,) = method.train()
    rewards = method.replay.columns["reward"][:16].reshape(8, 2)
    assert (rewards[:, 0] == rewards[:, 1]).all() == team_reward
    assert rewards.mean() == row["mean_return"] * (2 if team_reward else 1)
