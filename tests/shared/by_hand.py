"""Tasks, networks and transitions that are simple enough to work out by hand."""

import numpy as np

from tinyiborm.envs.protocol import Observation, Rollout, Step


class Countdown:
    """Two agents see the time. Each step pays one of them 1 and the other -0.5, three times."""

    actions = 2

    def __init__(self, continuous=False):
        self.continuous = continuous

    def reset(self, rng, episodes):
        self.time, self.episodes = 0, episodes

    def observe(self):
        own = np.full((self.episodes, 2, 1), self.time, "f")
        return Observation(own, own[..., None])

    def step(self, actions):
        self.time += 1
        over = np.full(self.episodes, self.time == 3)
        rewards = np.tile([1, -0.5], (self.episodes, 1))
        return Step(rewards, np.zeros((self.episodes, 2, 1), int), over, over & False)

    def keep(self, running):
        self.episodes = running.sum()


def rollout_of(method, episodes=1):
    method.task.reset(method.rng, episodes)
    return Rollout(method.task, episodes)


def make_constant(network, params, outputs):
    """Whatever the network is shown, it now gives these outputs."""
    weights, bias = network.layers(params)[-1]
    weights[:], bias[:] = 0, outputs


def two_transitions():
    zeros = dict.fromkeys(["own", "next_own"], np.zeros((2, 1), "f"))
    return zeros | {
        "action": np.zeros((2, 2), "f"),
        "reward": np.float32([4, -16]),
        "discount": np.float32([0.5, 0.5]),
    }
