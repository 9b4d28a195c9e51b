"""History, a user's own wrappers, a new kind of task, test curves and --start-from."""

from dataclasses import dataclass

import numpy as np
import pytest
from conftest import SMALL, build, cli, refused

import tinyiborm
from tinyiborm import Observation, Step
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.protocol import Rollout
from tinyiborm.envs.wrappers import History, Wrapper
from tinyiborm.lab import curve, kinds
from tinyiborm.lab.kinds import make_task
from tinyiborm.lab.runs import Run
from tinyiborm.methods import METHODS
from tinyiborm.methods.dqn import Dqn, DqnConfig

FORAGING = "foraging-5x5-2p-1f"
QUICK = {"steps": 3000, "hidden1": 16, "hidden2": 16, "update_every": 4, "learning_rate": 0.01}


class Recall:
    """A cue shows at the start alone, and naming it at the second step pays 1."""

    actions = 2

    def reset(self, rng, episodes):
        self.cue, self.time = rng.integers(2, size=episodes), 0

    def observe(self):
        own = np.eye(3)[self.cue if self.time == 0 else 0 * self.cue + 2][:, None]
        return Observation(own.astype("f"), np.zeros((len(own), 1, 0, 0), "f"))

    def step(self, actions):
        self.time += 1
        over = np.full(len(actions), self.time == 2)
        pay = 1.0 * (actions == self.cue[:, None]) * over[:, None]
        return Step(pay, np.zeros((len(over), 1, 0), int), over, ~over & over)

    def keep(self, running):
        self.cue = self.cue[running]


def returns_in_own_loop(act, task, episodes=200):
    task.reset(np.random.default_rng(5), episodes)
    rollout = Rollout(task, episodes)
    act.reset()
    for _, step in rollout.play(lambda task: act(task.observe())):
        act.keep(~(step.terminated | step.truncated))
    return rollout.returns.mean()


def test_a_history_holds_each_observation_with_the_action_before_it(rng):
    task, bare = History(make_task(FORAGING), 3), make_task(FORAGING)
    for each in (task, bare):
        each.reset(np.random.default_rng(1), 4)
    frames = [np.dstack([bare.observe().own, np.zeros((4, 2, 6))])]
    frames += 2 * [0 * frames[0]]
    for _ in range(4):
        np.testing.assert_array_equal(task.observe().own, np.dstack(frames[:3]))
        actions = rng.integers(5, size=(4, 2))
        task.step(actions)
        bare.step(actions)
        frames.insert(0, np.dstack([bare.observe().own, np.eye(6)[actions]]))
    task.keep(np.array([True, False, False, True]))
    np.testing.assert_array_equal(task.observe().own, np.dstack(frames[:3])[[0, 3]])


@pytest.mark.parametrize("history, best", [(0, 0.5), (2, 1)])
def test_only_a_history_remembers_a_cue_in_eval_and_in_policy(history, best, tmp_path):
    run = tinyiborm.train("dqn", tmp_path, task=Recall(), history=history, epsilon=1.0, **QUICK)
    scores = tinyiborm.evaluate(run, 400, task=Recall())
    in_loop = returns_in_own_loop(tinyiborm.policy(run, Recall()), Recall())
    assert [scores["mean_return"], in_loop] == pytest.approx([best, best], abs=0.1)


class Mirrored(Wrapper):
    """Shows the first cue all episode, which it reads inside `reset`, and swaps the actions."""

    def reset(self, rng, episodes):
        self.inner.reset(rng, episodes)
        self.first = self.inner.observe()

    def observe(self):
        return self.first

    def step(self, actions):
        return self.inner.step(1 - actions)


class Wrapping(Dqn):
    def __init__(self, config, task):
        super().__init__(config, Mirrored(task))


def test_a_methods_own_wrapper_applies_in_eval_and_in_policy(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "wrapping", Wrapping)
    run = tinyiborm.train("wrapping", tmp_path, task=Recall(), gamma=0.0, **QUICK)
    assert tinyiborm.evaluate(run, task=Recall())["mean_return"] == 1
    assert returns_in_own_loop(tinyiborm.policy(run, Recall()), Recall()) == 1


def test_a_history_plays_navigation_in_pettingzoo_as_in_eval(tmp_path):
    pytest.importorskip("pettingzoo")
    run = tinyiborm.train("smadqn", tmp_path, history=3, **SMALL)
    act, method, env = (
        tinyiborm.policy(run),
        tinyiborm.load(run),
        tinyiborm.pettingzoo.parallel_env(),
    )
    for seed in range(5):
        method.task.reset(np.random.default_rng(seed), 1)
        observations, _ = env.reset(seed=seed)
        act.reset()
        for actions, _ in Rollout(method.task, 1).play(method.policy):
            chosen = act(observations)
            assert list(chosen.values()) == actions[0].tolist()
            observations = env.step(chosen)[0]


def test_a_new_kind_needs_a_name_and_make_and_a_new_config_no_length(tmp_path, monkeypatch):
    class RecallKind(Kind):
        name = "recall"

        def make(self, needs=None):
            return Recall()

    @dataclass
    class Mine(DqnConfig):
        gamma: float = 0.5

    monkeypatch.setattr(kinds, "KINDS", (RecallKind, *kinds.KINDS))
    monkeypatch.setitem(METHODS, "mine", type("Mine", (Dqn,), {"config_type": Mine}))
    config = build("mine", env="recall").config
    assert (config.steps, config.gamma, config.epsilon) == (100_000, 0.5, DqnConfig().epsilon)
    assert build("mine").config.gamma == 0.5 and Mine.settings()["gamma"].allowed == (0, 1)
    run = tinyiborm.train("dqn", tmp_path, env="recall", history=2, **QUICK)
    assert tinyiborm.evaluate(run)["mean_return"] == 1
    assert returns_in_own_loop(tinyiborm.policy(run), Recall()) == 1


def test_the_curve_shows_the_scored_policy_and_takes_few_steps(tmp_path, monkeypatch):
    steps, step = [], Recall.step
    monkeypatch.setattr(Recall, "step", lambda self, a: steps.append(len(a)) or step(self, a))
    settings = QUICK | {"steps": 6400, "history": 2, "epsilon": 1.0}
    run = tinyiborm.train("dqn", tmp_path, task=Recall(), tell=lambda _: steps.clear(), **settings)
    metrics = Run.open(run).metrics()
    tested = metrics["test_mean_return"][~np.isnan(metrics["test_mean_return"])]
    assert len(tested) == 20 and (tested[-5:] == 1).all()
    assert metrics["mean_return"][-50:].mean() == pytest.approx(0.5, abs=0.1)
    assert 6400 < sum(steps) < 1.1 * 6400


@pytest.mark.parametrize("settings", [{"distractors": 2}, {"history": 2, "partners": "random"}])
def test_the_curve_changes_no_weight(settings, tmp_path):
    method = build("iborm", **SMALL, **settings)
    list(method.train())
    run = tinyiborm.train("iborm", tmp_path, **SMALL, **settings)
    assert np.isfinite(Run.open(run).metrics()["test_success"]).sum() > 1
    np.testing.assert_equal(tinyiborm.load(run).params, method.params)


def test_the_curve_plays_neither_training_nor_test_episodes(tmp_path, monkeypatch):
    starts, reset = {"curve": [], "rest": []}, curve.Rollout.__init__

    def note(rollout, task, episodes, *budget):
        of_curve = not budget and task.layouts is None
        starts["curve" if of_curve else "rest"].append(task.targets.ravel())
        reset(rollout, task, episodes, *budget)

    monkeypatch.setattr(curve.Rollout, "__init__", note)
    tinyiborm.evaluate(tinyiborm.train(out=tmp_path, **SMALL), 50)
    assert not np.isin(*map(np.concatenate, starts.values())).any()


def test_test_episodes_is_the_default_of_eval(tmp_path):
    printed = cli("train", "--episodes", 1, "--test-episodes", 7, "--out", tmp_path).stdout
    assert (
        printed.startswith("7 test episodes") and tinyiborm.evaluate(tmp_path, 3)["episodes"] == 3
    )


def test_start_from_takes_weights_and_settings_and_starts_the_count_anew(small_run, tmp_path):
    before = (small_run / "checkpoint.npz").read_bytes()
    run = tinyiborm.train(out=tmp_path / "more", start_from=small_run, steps=300, learning_rate=0)
    old, new = tinyiborm.load(small_run), tinyiborm.load(run)
    np.testing.assert_equal(new.params, old.params)
    assert (new.config.hidden1, new.unit, new.optimizer.steps) == (
        16,
        "steps",
        (new.done - 20) // 8,
    )
    assert (small_run / "checkpoint.npz").read_bytes() == before
    for change in (["--hidden1", 5], ["--algo", "a2c"], ["--env", FORAGING]):
        message = refused("train", "--start-from", small_run, *change, "--out", tmp_path / "no")
        assert "doesn't fit" in message and not (tmp_path / "no").exists()


def test_start_from_keeps_the_scales_of_an_outside_task(tmp_path):
    first = tinyiborm.train("dqn", tmp_path / "a", task=Recall(), history=2, **QUICK)
    second = tinyiborm.train(out=tmp_path / "b", task=Recall(), start_from=first, steps=2)
    assert tinyiborm.evaluate(second, task=Recall())["mean_return"] == 1
