"""Episodes that restart as they end, transitions of several steps, and exploration that lasts."""

import numpy as np
import pytest
from conftest import build

import tinyiborm
from tinyiborm.envs.protocol import Rollout, by_learner, stack
from tinyiborm.envs.wrappers import Wrapper
from tinyiborm.lab import logbook
from tinyiborm.methods.exploration import drifting_noise, repeating
from tinyiborm.methods.returns import multi_step

gym, toys = pytest.importorskip("gymnasium"), pytest.importorskip("toys")


class Fuse(gym.Env):
    """It shows the steps that are left, and pays as many. Half of all episodes are truncated."""

    observation_space, action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.left, self.is_cut = self.np_random.integers(1, 10), self.np_random.random() < 0.5
        return np.float32([self.left]), {}

    def step(self, action):
        self.left -= 1
        over = self.left == 0
        return (
            np.float32([self.left]),
            self.left + 1,
            over and not self.is_cut,
            over and self.is_cut,
            {},
        )


def waits(seen):
    return np.zeros(seen.own.shape[:2], int)


def raw_rollout(task, episodes, **settings):
    method = build("dqn", task, **settings)
    method.task.statistics.clear()  # Observations are then shown as they are.
    method.task.reset(method.rng, episodes)
    return method, Rollout(method.task, episodes)


def test_restarted_episodes_have_their_own_trajectories_histories_limits_and_scores():
    method, rollout = raw_rollout(Fuse(), 4, history=2, time_limit=6)
    rollout.keep_restarting(200, method.rng)
    rows = stack(list(rollout.transitions(waits)))
    assert 200 <= len(rows["reward"]) == rollout.steps.sum() <= 200 + 4 * 6
    returns = []
    for trajectory in np.unique(rows["trajectory"]):
        left, older = rows["own"][rows["trajectory"] == trajectory][:, [0, 3]].T
        assert left.tolist() == list(range(int(left[0]), 0, -1))[:6]
        assert older.tolist() == [0, *left[:-1]]
        returns.append(left.sum())
    assert sorted(returns) == sorted(rollout.returns[:, 0])


def test_restarts_keep_the_credit_of_agents_that_leave():
    method, rollout = raw_rollout(toys.Relay(), 3)
    rollout.keep_restarting(30, method.rng)
    rows = stack(list(rollout.transitions(method.act, team_reward=True)))
    scouts = rows["reward"][rows["agent"] == 0]
    assert sorted(scouts) == sorted(rollout.returns.sum(1)) and len(scouts) == 12


def test_a_wrapper_that_cannot_restart_its_own_state_is_never_restarted():
    class Counting(Wrapper):
        def reset(self, rng, episodes):
            self.inner.reset(rng, episodes)

    task = build("dqn", Fuse()).task
    assert Wrapper(task).can_restart and not Wrapper(Counting(task)).can_restart
    assert not build("dqn", toys.Cue()).task.can_restart


@pytest.mark.parametrize("n", [1, 2, 4, 20])
def test_a_transition_of_n_steps_sums_their_rewards_and_stops_at_the_episodes_end(n):
    method, rollout = raw_rollout(Fuse(), 30)
    is_cut = np.array([each.env.is_cut for each in method.task.unwrapped.inner.episodes])
    steps = map(by_learner, multi_step(rollout.joint_transitions(waits), n, gamma=0.5))
    rows = stack(list(steps))
    assert len(rows["reward"]) == rollout.steps.sum()
    for row, (left,) in enumerate(rows["own"].astype(int)):
        taken = min(n, left)
        paid = sum(0.5**k * (left - k) for k in range(taken))
        assert rows["reward"][row] * method.task.reward_unit == pytest.approx(paid)
        assert rows["next_own"][row] == left - taken
        goes_on = taken < left or is_cut[rows["trajectory"][row]]
        assert 0.5 * rows["continues"][row] == 0.5**taken * goes_on


def test_hindsight_takes_one_step_and_built_in_tasks_do_by_default():
    assert build("smadqn", toys.Cue(), hindsight=True).config.n_step == 1
    assert build("dqn", env="levers").config.n_step == 1 < build("dqn", toys.Cue()).config.n_step
    with pytest.raises(tinyiborm.UserError, match="n_step"):
        build("smadqn", n_step=2)


def test_a_repeated_action_is_never_a_forbidden_one():
    method, rollout = raw_rollout(toys.Relay(), 200)  # It checks each action against its mask.
    rows = stack(list(rollout.transitions(repeating(method.act, lambda: 1, rollout, method.rng))))
    assert set(rows["action"]) == {0, 1, 2, 3}


def test_drifting_noise_has_unit_variance_and_its_memory_for_a_correlation(rng):
    task = build("ddpg", toys.Dial()).task
    task.reset(rng, 50)
    draw = drifting_noise(Rollout(task, 50), rng)
    noise = np.array([draw(0.8) for _ in range(400)])
    assert noise.var() == pytest.approx(1, abs=0.06)
    assert (noise[1:] * noise[:-1]).mean() / noise.var() == pytest.approx(0.8, abs=0.02)


class Plant(Fuse):
    """One episode outlasts the run. The user presses Ctrl-C after `patience` steps of it."""

    patience = 700

    def __init__(self, continuous=False):
        self.action_space = gym.spaces.Box(-1, 1) if continuous else self.action_space

    def reset(self, seed=None, options=None):
        self.time = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.time += 1
        if self.time == Plant.patience:
            raise KeyboardInterrupt
        return np.float32([self.time % 9]), float(self.time % 2), False, False, {}


@pytest.mark.parametrize("algo", ["dqn", "a2c", "ppo", "ddpg"])
def test_a_long_episode_is_saved_as_it_goes(algo, tmp_path, monkeypatch):
    monkeypatch.setattr(logbook, "LONG_ROUND_SECONDS", -1)
    monkeypatch.setattr("os.fsync", lambda _: None)
    settings = {"steps": 1000, "time_limit": 10**6, "side_by_side": 1, "hidden1": 4, "hidden2": 4}
    settings |= {"update_every": 40} if algo != "a2c" else {}
    task = Plant(continuous=algo == "ddpg")
    monkeypatch.setattr(Plant, "patience", None)

    def arm(_):
        Plant.patience = 300

    with pytest.raises(KeyboardInterrupt, match="starts new episodes"):
        tinyiborm.train(algo, tmp_path, task=task, tell=arm, **settings)
    assert 240 <= tinyiborm.load(tmp_path, task).done < 300
    Plant.patience, notes = None, []
    monkeypatch.setattr(logbook, "LONG_ROUND_SECONDS", 5)
    monkeypatch.setattr(logbook.CurveTester, "play", lambda *_: None)
    tinyiborm.train(out=tmp_path, task=task, resume=True, tell=notes.append)
    assert tinyiborm.load(tmp_path, task).done == 1000 and "starts new episodes" in notes[-1]


def test_a_worker_reports_in_the_middle_of_a_long_episode(monkeypatch):
    method = build("a3c", toys.Endless(), steps=3000, time_limit=10**6, workers=1, side_by_side=1)
    saved = []
    method.offer_checkpoint = lambda: saved.append(method.done)
    assert len(list(method.train())) == 1
    assert saved == list(range(448, 3000, 448))  # Seven updates of 64 steps fill a report.
