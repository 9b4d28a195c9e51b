"""An action is credited with all that follows from it, also while its agent doesn't act."""

import numpy as np
import pytest
from conftest import build, needs_extras, trained

from tinyiborm import Step
from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.protocol import Rollout, stack

STEPS, GAMMA = 7, 0.5


class SegmentPlayer:
    """Three agents act now and then, and leave at random. Each sees its episode, seat and time."""

    actions = 2

    def reset(self, rng, episodes):
        self.time, self.live = 0, np.arange(episodes)
        self.ends = rng.integers(1, STEPS + 1, size=episodes)
        self.last = rng.integers(STEPS + 3, size=(episodes, 3))  # the step on which each leaves
        self.acts = rng.random((STEPS, episodes, 3)) < 0.6
        self.acts &= np.arange(STEPS)[:, None, None] <= self.last
        self.pay = rng.integers(4, size=(STEPS, episodes, 3))

    def observe(self):
        return np.dstack(np.broadcast_arrays(self.live[:, None], np.arange(3), self.time)), None

    def step(self, actions):
        now, self.time = (self.time, self.live), self.time + 1
        over, finished = self.ends[self.live] == self.time, self.last[self.live] < self.time
        cut = over & (self.live % 2 == 1)
        return Step(self.pay[now], None, over & ~cut, cut, None, self.acts[now], finished)

    def keep(self, running):
        self.live = self.live[running]


@pytest.mark.parametrize("team_reward", [False, True])
def test_each_action_has_one_transition_that_ends_at_its_agents_next_move(team_reward, rng):
    checker = HandedKind(task := SegmentPlayer()).make()
    checker.reset(rng, 60)
    acts = Rollout(checker, 60).transitions(
        lambda s: 0 * s.own[..., 0].astype(int), team_reward, GAMMA
    )
    rows, expected = stack(list(acts)), {}
    for time, episode, seat in np.argwhere(task.acts):
        last, end = task.last[episode, seat], task.ends[episode]
        if time < end:
            later = [t for t in range(time + 1, end) if task.acts[t, episode, seat]]
            stop = min([*later, end] if team_reward else [*later, end, last + 1])
            pay = task.pay[time:stop, episode]
            pay = pay.sum(1) if team_reward else pay[:, seat]
            goes_on, ends_with = stop <= last and (stop < end or episode % 2 == 1), seat
            staying = np.flatnonzero(task.last[episode] >= end)
            if team_reward and not goes_on and episode % 2 == 1 and len(staying):
                goes_on, ends_with = True, staying[0]  # A teammate stands in at the time limit.
            reward, continues = pay @ GAMMA ** np.arange(len(pay)), GAMMA ** (len(pay) - 1)
            expected[episode, seat, time] = reward, goes_on * continues, ends_with, stop
    found = zip(rows["reward"], rows["continues"], *rows["next_own"][:, 1:].T, strict=True)
    assert (rows["next_agent"] == rows["next_own"][:, 1]).all()
    assert len(rows["own"]) == len(expected) > 200
    assert dict(zip(map(tuple, rows["own"].astype(int)), found, strict=True)) == expected


class Scout:
    """If the scout leaves at once, its teammate earns 1 two steps later, and otherwise 0.3."""

    actions = 2

    def reset(self, rng, episodes):
        self.left, self.time = np.zeros(episodes, bool), 0

    def observe(self):
        return np.tile(np.c_[np.eye(2), [self.time] * 2], (len(self.left), 1, 1)), None

    def step(self, actions):
        acting = np.c_[~self.left, np.ones_like(self.left)]
        self.left = self.left if self.time else actions[:, 0] == 1
        self.time += 1
        over = np.full(len(self.left), self.time == 3)
        rewards = np.c_[0 * over, over * np.where(self.left, 1, 0.3)]
        return Step(rewards, None, over, over & False, None, acting, np.c_[self.left | over, over])

    def keep(self, running):
        self.left = self.left[running]


@pytest.mark.parametrize("algo, steps", [("ppo", 20_000), ("dqn", 5000), ("a2c", 20_000)])
def test_an_agent_learns_to_leave_when_that_helps_its_team(algo, steps, rng):
    method = trained(algo, task=Scout(), team_reward=True, steps=steps)
    method.task.reset(rng, 100)
    assert Rollout(method.task, 100).finish(method.policy).returns.sum(1).mean() > 0.95


class Watch:
    """The team pays 1 for each step, or 1.3 once the second agent has gone home. It never ends."""

    actions = 2

    def reset(self, rng, episodes):
        self.left = np.zeros(episodes, bool)

    def observe(self):
        own = np.tile(np.c_[np.eye(2), [1, 1]], (len(self.left), 1, 1))
        own[self.left] = [[1, 0, 2], [0, 1, 0]]  # Only the agent that stays sees anything.
        return own, None

    def step(self, actions):
        acting, never = np.c_[np.ones_like(self.left), ~self.left], np.zeros_like(self.left)
        self.left = self.left | (actions[:, 1] == 1)
        rewards = np.c_[np.where(self.left, -1.3, -1), never]
        return Step(rewards, None, never, never, None, acting, np.c_[never, self.left])

    def keep(self, running):
        self.left = self.left[running]


def test_an_agent_does_not_leave_to_avoid_costs_that_continue_past_a_time_limit(rng):
    settings = {"team_reward": True, "time_limit": 6, "gamma": 0.9, "hidden1": 32, "hidden2": 32}
    method = trained("dqn", task=Watch(), steps=8000, **settings)
    method.task.reset(rng, 1)
    assert Rollout(method.task, 1).finish(method.policy).returns.sum() == -6


@pytest.mark.parametrize("algo", ["dqn", "vdn"])
def test_among_partners_a_learner_that_has_left_bootstraps_from_its_partner(algo, rng):
    def leave(seen):
        return np.ones(seen.own.shape[:2], int)

    settings = {"team_reward": True, "n_step": 1} if algo == "dqn" else {}
    method = build(algo, Watch(), partners=leave, time_limit=3, gamma=GAMMA, **settings)
    method.explorer = lambda rollout: leave
    method.task.reset(rng, 20)
    seats = method.task.seating.seats
    *_, last = method.collect(Rollout(method.task, 20))
    ended = {name: column[-20:] for name, column in last.items()}
    assert 0 < seats.sum() < 20 and (ended["acting"] == np.eye(2)[seats]).all()
    assert (ended["continues"] == np.eye(2)[seats] * [1, GAMMA**2]).all()
    assert not ended["next_agent"][ended["acting"]].any()


def test_the_observation_used_for_bootstrapping_is_normalised_with_its_own_agents_statistics(rng):
    task = build("dqn", Watch(), team_reward=True, time_limit=3).task

    def transitions():
        task.reset(rng, 30)
        go_home = Rollout(task, 30).transitions(lambda seen: np.ones((30, 2), int), True)
        return stack(list(go_home))

    rows = transitions()
    assert (rows["agent"] != rows["next_agent"]).sum() == 30
    task.update_statistics(rows)
    np.testing.assert_allclose(rows["next_own"], transitions()["next_own"], atol=1e-5)


@needs_extras
def test_restarted_episodes_give_the_same_transitions_as_first_episodes(rng):
    from tests.shared.turns import Tally

    class Leaving(Tally):
        """`b` leaves after its second move, and a time limit ends the play of `a`."""

        def step(self, action):
            if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
                return self._was_dead_step(action)
            self.time += 1
            self.agent_selection = self.order[self.time % len(self.order)]
            self.rewards = dict.fromkeys(self.agents, 1.0)
            self.terminations = {agent: agent == "b" and self.time == 4 for agent in self.agents}
            self.truncations = dict.fromkeys(self.agents, self.time == 6)
            self._deads_step_first()

    task = build("smadqn", Leaving("ababaa"), history=2).task
    task.reset(rng, 1)
    (rollout := Rollout(task, 1)).keep_restarting(12, rng)
    rows = stack(list(rollout.transitions(lambda _: np.array([[1, 2]]), True, gamma=0.5)))
    for name in rows.keys() - {"trajectory"}:
        np.testing.assert_array_equal(rows[name][:6], rows[name][6:], name)
    assert rows["continues"][rows["agent"] == 1].tolist() == [0.5, 0.25] * 2
    np.testing.assert_array_equal(rows["next_own"][-1], rows["next_own"][-2])
