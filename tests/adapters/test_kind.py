import numpy as np
import pytest
from conftest import build, make_task

import tinyiborm
from tinyiborm import UserError

pytest.importorskip("pettingzoo")

import gymnasium as gym
from toys import Cue

from tests.shared.scripted import BLANK, Once, played


class Forever(Once):
    def step(self, action):
        return BLANK, 0.0, False, False, {}


def test_a_declared_limit_is_kept_and_cannot_be_raised_from_outside():
    assert len(played(gym.wrappers.TimeLimit(Forever(), 1100))) == 1100
    assert len(played(Forever())) == 1000
    assert len(played(gym.wrappers.TimeLimit(Forever(), 1100), time_limit=7)) == 7
    with pytest.raises(UserError, match="after 200 steps.*max_episode_steps"):
        build("dqn", env="MountainCar-v0", time_limit=1000)
    build("dqn", env="MountainCar-v0", time_limit=1000, env_arg={"max_episode_steps": 1000})


@pytest.mark.parametrize(
    "name, competes",
    [
        ("classic/tictactoe-v3", True),
        ("pettingzoo.classic.tictactoe_v3", True),
        ("mpe2:mpe/simple_tag_v4", True),
        ("mpe2:mpe/simple_reference-v3", False),
    ],
)
def test_pettingzoos_games_are_found_and_known_to_be_competitive_or_not(name, competes):
    pytest.importorskip("mpe2")
    assert make_task(name).competes == competes


def test_every_python_function_accepts_a_task_object(tmp_path, rng):
    task = Cue()
    run = tinyiborm.train(out=tmp_path / "run", task=task, steps=1500)
    tinyiborm.render(run, tmp_path / "a.gif", task=task)
    tinyiborm.export(run, tmp_path / "a.npz", task=task)
    assert np.load(tmp_path / "a.npz")["batch/own"].shape == (128, 3)
    act = tinyiborm.policy(run, task=task)
    task.reset(rng, 9)
    np.testing.assert_array_equal(act(task.observe()), task.cues)
    scores = tinyiborm.evaluate(run, task=task, episodes=900)
    assert scores["team_return"] == 2 and scores["return_interval"] == [1, 1]
    assert scores["baselines"]["random"]["success_rate"] == pytest.approx(1 / 9, abs=0.03)
