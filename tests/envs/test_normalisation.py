"""A task's units make no difference to what is learned."""

import numpy as np
import pytest
from conftest import assert_same_run, build, needs_extras, trained

import tinyiborm
from tests.shared.readings import Table, shown
from tinyiborm.envs.normalisation import Normalised
from tinyiborm.envs.protocol import Observation, Rollout
from tinyiborm.envs.wrappers import Wrapper
from tinyiborm.lab.migrations import current_arrays

UNITS = [{"pay": 0.001}, {"pay": 100_000}, {"size": 0.001}, {"size": 1000}, {"offset": 1e9}]


class Dial:
    """Two learners are paid for naming a cue of 0, 1 or 2."""

    def __init__(self, pay=1.0, size=1.0, offset=0.0, paying=True, continuous=False):
        self.pay, self.size, self.offset = pay, size, offset
        self.paying = paying
        self.continuous, self.actions = continuous, 1 if continuous else 3

    def reset(self, rng, episodes):
        self.cues = rng.integers(3, size=(episodes, 2))

    def observe(self):
        own = self.offset + self.size * self.cues[..., None]
        return own, own[:, ::-1, None]

    def step(self, actions):
        if self.continuous:
            right, labels = 1 - (2 * actions[..., 0] + 1 - self.cues) ** 2, 0 * self.cues
        else:
            right, labels = actions == self.cues, actions[:, ::-1]
        over = np.ones(len(actions), bool)
        return self.pay * right * self.paying, labels[..., None], over, ~over

    def keep(self, running):
        self.cues = self.cues[running]


def what_is_learned(algo, **units):
    """How a short run changes the weights."""
    length = {"ddpg": {"steps": 60, "warmup": 40}, "ppo": {"steps": 600}}.get(algo, {"steps": 320})
    task = Dial(**units, continuous=algo == "ddpg")
    method = build(algo, task, hidden1=8, hidden2=8, **length)
    assert bool(method.task.reward_unit) == task.paying
    task.paying = True
    before = np.concatenate(list(method.params.values()))
    list(method.train())
    assert method.task.reward_unit
    return np.concatenate(list(method.params.values())) - before


@pytest.mark.parametrize("algo", ["dqn", "iborm", "vdn", "qmix", "a2c", "ppo", "ddpg"])
@pytest.mark.parametrize("sparse", [{}, {"paying": False}], ids=["", "no reward in random play"])
def test_every_learner_learns_the_same_in_any_units(algo, sparse):
    plain = what_is_learned(algo, **sparse)
    for units in UNITS[:2] if sparse else UNITS:
        difference = what_is_learned(algo, **sparse, **units) - plain
        assert np.linalg.norm(difference) < 0.02 * np.linalg.norm(plain), units


def test_unusual_units_are_learned_by_default_and_scores_keep_those_units(rng):
    method = build("dqn", Dial(pay=100_000, size=0.01, offset=1000), steps=1500)
    list(method.train())
    method.task.reset(rng, 100)
    assert (Rollout(method.task, 100).finish(method.policy).returns == 100_000).all()


def test_absent_learners_are_left_out_of_the_statistics():
    rows, acting = [[[999]], [[1001]], [[0]], [[0]]], [[True], [True], [False], [False]]
    assert shown(rows, acting=acting)[:2, 0, 0] == pytest.approx([-1, 1], abs=0.01)


class Clock:
    """Two agents see the same growing number in different units. An episode has three steps."""

    def __init__(self, continuous=False):
        self.now, self.continuous, self.actions = 0, continuous, 2

    def reset(self, rng, episodes):
        self.episodes, self.time = episodes, 0

    def observe(self):
        own = np.tile([[self.now], [-1000.0 * self.now]], (self.episodes, 1, 1))
        return own, own[:, :, None]

    def step(self, actions):
        self.now, self.time = self.now + 1, self.time + 1
        over = np.full(self.episodes, self.time == 3)
        return (
            np.full((self.episodes, 2), self.now),
            np.zeros((self.episodes, 2, 1)),
            over,
            ~over & over,
        )

    def keep(self, running):
        self.episodes = running.sum()


@pytest.mark.parametrize(
    "algo, settings",
    [("dqn", {"history": 2}), ("smadqn", {}), ("vdn", {}), ("ddpg", {}), ("d4pg", {"workers": 1})],
)
def test_replayed_observations_are_normalised_with_the_current_statistics(algo, settings):
    settings |= {"steps": 3000, "warmup": 10**6, "gamma": 0.0, "reward_scale": 1.0}
    method = build(algo, Clock(continuous=algo[0] == "d" and algo != "dqn"), **settings)
    first_mean = method.task.statistics["own"].mean.copy()
    list(method.train())
    assert (abs(method.task.statistics["own"].mean) > 1.5 * abs(first_mean)).all()
    rows = method.replay.columns
    # The reward says what the number was, since it is the number after the step.
    before = np.round(rows["reward"] * method.task.reward_unit / (1 + (algo == "vdn"))) - 1
    raw = np.float64(before)[:, None, None, None] * np.array([1, -1000])[:, None, None]
    for name in {"own", "behaviour"} & rows.keys():
        expected = method.task.normalised(name, raw)[..., 0, 0]
        expected = np.take_along_axis(expected, rows["agent"].reshape(len(raw), -1), 1)
        np.testing.assert_allclose(rows[name][..., 0].ravel(), expected.ravel(), atol=2e-3)
    if settings.get("history"):  # Frames from before an episode's start are still blank.
        assert (~rows["own"][:, 3:].any(1)).mean() == pytest.approx(1 / 3, abs=0.01)


def test_the_statistics_stay_fixed_beside_a_replay_of_a_users_own_observations():
    class Doubling(Wrapper):
        def observe(self):
            own, behaviour = self.inner.observe()
            return Observation(2 * own, behaviour)

    method = build("dqn", Clock(), steps=1000, warmup=10**6)
    method.task, before = Doubling(method.task), method.task.statistics["own"].mean.copy()
    list(method.train())
    assert (method.task.statistics["own"].mean == before).all()


class Ladder:
    """It climbs for as long as it says whether the second number lies above the first."""

    actions = 2

    def reset(self, rng, episodes):
        self.rng, self.height = rng, 0
        self.above = rng.integers(2, size=episodes)

    def observe(self):
        own = self.height + np.c_[0 * self.above, 2 * self.above - 1]
        return own[:, None], None

    def step(self, actions):
        right, self.height = actions[:, 0] == self.above, self.height + 1
        self.above = self.rng.integers(2, size=len(right))
        return right[:, None], None, ~right, right & (self.height == 60)

    def keep(self, running):
        self.above = self.above[running]


def test_a_signal_is_found_where_only_a_trained_policy_goes(rng):
    method = trained("ppo", task=Ladder(), steps=300_000)
    method.task.reset(rng, 100)
    assert Rollout(method.task, 100).finish(method.policy).returns.mean() > 55


def test_start_from_adapts_to_the_new_tasks_units_and_keeps_statistics_that_still_fit(tmp_path):
    first = tinyiborm.train("dqn", tmp_path / "first", task=Dial(), steps=1500)
    for name, units in (
        ("other", {"size": 0.001, "offset": 5, "pay": 1000}),
        ("near", {"size": 1.1}),
    ):
        run = tinyiborm.train(out=tmp_path / name, task=Dial(**units), start_from=first, steps=1)
        scores = tinyiborm.evaluate(run, task=Dial(**units))
        assert scores["mean_return"] == units.get("pay", 1)
    ours, theirs = (
        tinyiborm.load(each, Dial()).task.statistics["own"].std for each in (run, first)
    )
    assert (ours == theirs).all()


@pytest.mark.parametrize("algo", ["dqn", "vdn"])
def test_the_replay_holds_rewards_in_one_unit_and_learning_divides_by_the_largest(algo):
    method, batches = build(algo, task := Dial(), steps=400, warmup=0, reward_scale=1.0), []
    method.update = lambda batch, _: batches.append(batch["reward"]) or count_step(method)
    for _ in method.train():
        task.pay = 100 if 100 < method.done < 200 else 1
    assert set(method.replay.columns["reward"]) - {2, 200} == {0, 1, 100}
    assert set(np.round(100 * batches[-1])) - {2, 200} == {0, 1, 100}


def count_step(method):
    method.optimizer.steps += 1
    return {"td_loss": 0}


def test_agents_rewarded_in_different_units_learn_alike_unless_they_share_their_reward():
    task = build("dqn", Dial(pay=np.array([1000, 0.001]))).task
    paid = np.array([[1000, 0.001]])
    assert task.for_learning(paid, team_reward=False).tolist() == [[1, 1]]
    assert task.for_learning(paid, team_reward=True).tolist() == [[1, 1e-6]]


def test_runs_from_before_format_3_keep_their_scaling():
    task = Normalised(Table([[[300]]]))
    task.restore(current_arrays({"task/own": np.float32([[100], [2]])}))
    task.reset(None, 1)
    assert task.for_learning(np.array([7]), False) == 7 and task.observe().own == 100


def test_rewards_are_divided_by_the_largest_discounted_return():
    task = build("dqn", Clock(), gamma=0.5).task
    task.reset(None, 1)
    for reward in (1, -4, -4):
        task.for_learning(np.full((1, 2), reward * task.reward_unit), False)
    assert task.return_range.tolist() == [-5.75, 1] and task.largest_return == 5.75


@needs_extras
def test_normalisation_statistics_are_saved_with_the_run(tmp_path):
    from toys import Cue

    from tests.shared.cues import BRIEF

    def stop(method, _):
        if method.done > 150:
            raise KeyboardInterrupt

    whole = tinyiborm.train(out=tmp_path / "whole", task=Cue(255), **BRIEF)
    with pytest.raises(KeyboardInterrupt):
        tinyiborm.train(out=tmp_path / "broken", task=Cue(255), watch=stop, **BRIEF)
    assert_same_run(whole, tinyiborm.train(out=tmp_path / "broken", task=Cue(255), resume=True))
    assert 0.5 < np.abs(tinyiborm.load(whole, Cue(255)).task.observe().own).max() < 2
