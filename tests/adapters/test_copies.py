import logging
import pickle
import random
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import assert_same_run, build

import tinyiborm
from tinyiborm import UserError
from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.protocol import Rollout
from tinyiborm.envs.returns import random_policy
from tinyiborm.lab.runs import Run

pytest.importorskip("pettingzoo")

import gymnasium as gym
from gymnasium import wrappers

from tests.shared.scripted import Lottery, Once, played, scored

SIMULATOR = {}


@pytest.mark.parametrize(
    "source", ["generator", "legacy", "python", "numpy's", "python's", "gymnasium's"]
)
def test_the_seed_sets_every_generator_of_the_environment_and_none_of_the_users(source):
    np.random.seed(5), random.seed(5)
    first, again, other = (played(Lottery(source), 30, seed)[0].rewards for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert len({*first.flat, *other.flat}) == 60
    assert np.random.random() == np.random.RandomState(5).random()
    assert random.random() == random.Random(5).random()


def test_a_loggers_reference_to_the_users_generator_is_not_followed(monkeypatch):
    handler = logging.NullHandler()
    handler.notebook = {"rng": (hers := np.random.default_rng(5))}
    monkeypatch.setattr(logging.root, "handlers", [handler])
    played(Once(logger=logging.getLogger("a task")))
    assert hers.random() == np.random.default_rng(5).random()


class Client(Once):
    """Every copy talks to one simulator, and is paid for naming its cue."""

    def reset(self, seed=None, options=None):
        SIMULATOR["cue"] = seed % 2
        return np.float32([seed % 2]), {}

    def pay(self, action):
        return float(action == SIMULATOR["cue"])


@pytest.mark.parametrize("algo", ["dqn", "ppo"])
def test_copies_that_share_a_simulator_are_run_one_at_a_time(algo, tmp_path):
    settings = {"update_every": 50} if algo == "ppo" else {}
    assert scored(Client(), tmp_path, algo, steps=1500, **settings)["team_return"] > 0.97
    tested = Run.open(tmp_path).metrics()["test_team_return"]
    assert tested[np.isfinite(tested)][-3:].min() == 1
    with pytest.raises(UserError, match="one at a time"):
        played(Client(), episodes=2)
    assert not HandedKind(Lottery("numpy's")).make().alone


def test_a_later_change_to_an_environment_object_reaches_the_next_rollout(tmp_path):
    class Priced(Once):
        def pay(self, action):
            return self.prices[0]

    env, returns = Priced(prices=[1]), []

    def raise_the_price(_, row):
        returns.append(row["team_return"])
        env.prices[0] += 1

    tinyiborm.train("dqn", tmp_path, task=env, steps=32, watch=raise_the_price)
    assert returns == [1, 2, 3, 4]


def test_a_run_on_the_global_generator_ignores_draws_between_its_rollouts(tmp_path):
    env = Lottery("numpy's")
    for name, watch in (("quiet", lambda *_: None), ("busy", lambda *_: played(env, 3))):
        tinyiborm.train("dqn", tmp_path / name, task=env, steps=100, warmup=10, watch=watch)
    assert_same_run(tmp_path / "quiet", tmp_path / "busy")
    assert tinyiborm.evaluate(tmp_path / "quiet", task=env)["repeatable"]


def test_changes_made_after_construction_reach_every_copy():
    env = pytest.importorskip("mpe2.simple_spread_v4").parallel_env()
    env.unwrapped.max_cycles = 5
    for kind in (HandedKind(env), pickle.loads(pickle.dumps(HandedKind(env)))):
        task, rng = kind.make(), np.random.default_rng(0)
        task.reset(rng, 2)
        rollout = Rollout(task, 2).finish(random_policy(rng))
        assert rollout.steps.tolist() == [5, 5] and len(set(rollout.returns[:, 0])) == 2
    assert env.unwrapped.steps == 0


@pytest.mark.parametrize(
    "name", ["NormalizeObservation", "NormalizeReward", "RecordVideo", "HumanRendering"]
)
def test_a_wrapper_that_cannot_be_copied_is_refused_by_name(name, tmp_path, monkeypatch):
    for module in ("moviepy", "moviepy.video.io.ImageSequenceClip"):  # No video is ever written.
        monkeypatch.setitem(sys.modules, module, Mock())
    env = Once(render_mode="rgb_array", metadata={"render_fps": 1, "render_modes": ["rgb_array"]})
    env = getattr(wrappers, name)(env, *[tmp_path / "videos"] * (name == "RecordVideo"))
    with pytest.raises(UserError, match=f"remove .*{name}"):
        build("dqn", wrappers.RecordEpisodeStatistics(env))


def test_one_message_names_all_wrappers_that_cannot_be_copied():
    env = wrappers.NormalizeReward(wrappers.ClipAction(gym.make("Pendulum-v1")))
    with pytest.raises(UserError, match="NormalizeReward .* ClipAction hides the actions'"):
        build("ddpg", env)


def frozen_statistics(env):
    env = wrappers.NormalizeObservation(env)
    env.reset(seed=0), env.reset(seed=1)
    env.update_running_mean = False
    return env


@pytest.mark.parametrize(
    "wrap",
    [
        frozen_statistics,
        lambda env: wrappers.FrameStackObservation(env, 3),
        lambda env: wrappers.DelayObservation(env, 2),
        lambda env: wrappers.StickyAction(env, 0.5),
        wrappers.TimeAwareObservation,
        wrappers.RecordEpisodeStatistics,
        wrappers.Autoreset,
    ],
)
def test_supported_stateful_wrappers_behave_as_in_a_new_environment(wrap):
    task = HandedKind(wrap(gym.make("CartPole-v1"))).make()

    def episode(seed):
        task.reset(np.random.default_rng(seed), 1)
        seen = [task.observe().own]
        while not task.step(np.array([[len(seen) % 3 == 0]], int)).terminated:
            seen.append(task.observe().own)
        return seen

    first, _, again = episode(0), episode(1), episode(0)
    np.testing.assert_array_equal(first, again)
