"""A task that can only be solved by remembering."""

import numpy as np

from tinyiborm import Observation, Step
from tinyiborm.envs.protocol import Rollout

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
