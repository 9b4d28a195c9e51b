"""Environments that follow a script. They need the `pettingzoo` extra."""

import random

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import tinyiborm
from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.protocol import Rollout
from tinyiborm.envs.returns import random_policy

BLANK = np.zeros(1, np.float32)


class Once(gym.Env):
    """One step, whose reward and info are given."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)
    seen, info = BLANK, {}

    def __init__(self, **changes):
        vars(self).update(changes)

    def pay(self, action):
        return 0.0

    def reset(self, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        return self.seen, self.pay(action), True, False, self.info


class Script(ParallelEnv):
    """`cast` says who is in `agents` at each step. A capital letter is truncated on its step, and
    the others are terminated when they leave, unless they go `quietly`."""

    possible_agents = ["a", "b"]

    def __init__(self, *cast, pay=lambda actions: {}, infos=None, quietly=False):
        self.cast, self.pay, self.said, self.quietly = [*cast, ""], pay, infos or {}, quietly

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, list(self.cast[0].lower())
        return dict.fromkeys(self.agents, BLANK), {}

    def step(self, actions):
        assert sorted(actions) == self.agents
        were, self.time = self.cast[self.time], self.time + 1
        self.agents = list(self.cast[self.time].lower())
        who = {*actions, *self.agents}
        return (
            dict.fromkeys(who, BLANK),
            dict.fromkeys(who, 0.0) | self.pay(actions),
            {a: a in were and a not in self.agents and not self.quietly for a in who},
            {a: a.upper() in were for a in who},
            {a: self.said.get(a, {}) for a in who if a not in self.agents},
        )


def played(env, episodes=1, seed=0, **options):
    """The steps of some random episodes."""
    task, rng = HandedKind(env, **options).make(), np.random.default_rng(seed)
    task.reset(rng, episodes)
    return [step for _, step in Rollout(task, episodes).play(random_policy(rng))]


def scored(env, folder, algo="dqn", steps=20, **settings):
    run = tinyiborm.train(algo, folder, task=env, steps=steps, **settings)
    return tinyiborm.evaluate(run, task=env)


class Lottery(Once):
    """Pays a uniform draw, from a generator that pays no heed to the seed."""

    def __init__(self, source):
        self.source = source
        self.parts = {
            "generator": [np.random.default_rng(0)],
            "legacy": [np.random.RandomState()],
            "python": [random.Random(0)],
        }

    def pay(self, action):
        shared = {"numpy's": np.random, "python's": random, "gymnasium's": self.np_random}
        return (shared.get(self.source) or self.parts[self.source][0]).random()


def duel(actions):
    lead = actions["a"] - actions["b"]
    return {"a": 10 * lead + 3, "b": -lead}
