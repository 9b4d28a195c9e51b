"""An action is credited with all that follows from it, also while its agent doesn't act."""

import numpy as np
import pytest
from conftest import trained

from tinyiborm import Step
from tinyiborm.envs.outside.kind import HandedKind
from tinyiborm.envs.protocol import Rollout, stack

STEPS, GAMMA = 7, 0.5


class Shifts:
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
def test_each_action_has_one_transition_that_reaches_to_its_agents_next(team_reward, rng):
    gate = HandedKind(task := Shifts()).make()
    gate.reset(rng, 60)
    acts = Rollout(gate, 60).transitions(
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
            goes_on = stop <= last and (stop < end or episode % 2 == 1)
            reward, continues = pay @ GAMMA ** np.arange(len(pay)), GAMMA ** (len(pay) - 1)
            expected[episode, seat, time] = reward, goes_on * continues, stop
    found = zip(rows["reward"], rows["continues"], rows["next_own"][:, 2], strict=True)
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
def test_an_agent_learns_to_leave_for_its_teams_sake(algo, steps, rng):
    method = trained(algo, task=Scout(), team_reward=True, steps=steps)
    method.task.reset(rng, 100)
    assert Rollout(method.task, 100).finish(method.policy).returns.sum(1).mean() > 0.95
