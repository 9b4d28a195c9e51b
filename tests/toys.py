"""Small tasks and a method, written as a user might write them."""

import time
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from tinyiborm.methods.base import setting
from tinyiborm.methods.iborm import Iborm, IbormConfig


class Cue:
    """Each of two learners is paid 1 for naming its one-hot cue. The episode then ends."""

    actions = 3

    def __init__(self, height=1.0, learners=2):
        self.height, self.learners = height, learners

    def reset(self, rng, episodes):
        self.cues = rng.integers(3, size=(episodes, self.learners))

    def observe(self):
        behaviour = np.zeros((*self.cues.shape, self.learners - 1, 2))
        return self.height * np.eye(3)[self.cues], behaviour

    def step(self, actions):
        right, count = actions == self.cues, len(actions)
        teammates = actions[:, ::-1, None][..., : self.learners - 1]
        return right * 1.0, teammates, np.ones(count, bool), np.zeros(count, bool), right.all(1)

    def keep(self, running):
        self.cues = self.cues[running]

    def render(self):
        return np.full((8, 8, 3), 100 * self.cues[0, 0], np.uint8)


class Endless(Cue):
    def __init__(self, pause=0.0):
        super().__init__()
        self.pause, self.steps = pause, 0

    def step(self, actions):
        self.steps += 1
        if self.pause and self.steps > 200:  # in training, past the first random play
            print("asleep", flush=True)
            time.sleep(self.pause)
        rewards, teammates, ended, *_ = super().step(actions)
        return rewards, teammates, ~ended, ~ended


class Echo(gym.Env):
    """Pays 1 for naming the cue, which it writes into one array over and over."""

    observation_space, action_space = (
        spaces.Box(0, 255, (3,), np.uint8),
        spaces.Discrete(3, start=5),
    )
    open = set()

    def __init__(self):
        self.seen = np.zeros(3, np.uint8)
        Echo.open.add(id(self))

    def reset(self, seed=None, options=None):
        self.cue = np.random.RandomState(seed).randint(3)  # refuses seeds past 2³² - 1
        self.seen[:] = 255 * np.eye(3)[self.cue]
        return self.seen, {}

    def step(self, action):
        self.seen[:] = 0
        won = action - 5 == self.cue
        return self.seen, int(won), 1, 0, {"is_success": True} if won else {}

    def close(self):
        Echo.open.discard(id(self))


class Dial(gym.Env):
    """Insists that actions lie in its box."""

    observation_space = spaces.Discrete(2)

    def __init__(self, low=-0.3, high=0.1, dtype="float32"):
        self.action_space, self.taken = spaces.Box(low, high, (1,), np.dtype(dtype).type), []

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert action in self.action_space
        self.taken.append(action.item())
        return 1, 0.0, False, False, {}


class Relay(ParallelEnv):
    """Two unlike agents name their cues. The scout leaves after one step, the chief after three.

    One wrong answer of the chief's is forbidden at each step, and ends in an error.
    """

    possible_agents = ["scout", "chief"]
    counts = {"scout": 2, "chief": 4}

    def __init__(self, mask_in="info"):
        self.mask_in = mask_in

    def action_space(self, agent):
        return spaces.Discrete(self.counts[agent])

    def observation_space(self, agent):
        cue, mask = spaces.Discrete(self.counts[agent]), spaces.MultiBinary(self.counts[agent])
        return cue if self.mask_in == "info" else spaces.Dict(observation=cue, action_mask=mask)

    def deal(self, agents):
        self.cues = {agent: int(self.rng.integers(self.counts[agent])) for agent in agents}
        masks = {"scout": np.ones(2, np.int8), "chief": np.ones(4, np.int8)}
        masks["chief"][(self.cues["chief"] + self.rng.integers(1, 4)) % 4] = 0
        self.masks, extra = masks, {agent: {"action_mask": masks[agent]} for agent in agents}
        if self.mask_in == "info":
            return dict(self.cues), extra
        return {a: extra[a] | {"observation": self.cues[a]} for a in agents}, {
            a: {} for a in agents
        }

    def reset(self, seed=None, options=None):
        self.rng, self.time, self.agents = np.random.default_rng(seed), 0, ["scout", "chief"]
        return self.deal(self.agents)

    def step(self, actions):
        acting, self.time = self.agents, self.time + 1
        assert list(actions) == acting
        assert all(self.masks[agent][actions[agent]] for agent in acting)
        rewards = {agent: float(actions[agent] == self.cues[agent]) for agent in acting}
        self.agents = ["chief"] * (self.time < 3)
        seen, infos = self.deal(acting)
        terminated = {agent: agent == "scout" for agent in acting}
        return (
            seen,
            rewards,
            terminated,
            {a: a == "chief" and self.time == 3 for a in acting},
            infos,
        )


@dataclass
class CautiousConfig(IbormConfig):
    caution: float = setting(0.1, "Taken off every target.", 0, 1)


class Cautious(Iborm):
    config_type = CautiousConfig

    def td_target(self, batch, z):
        return super().td_target(batch, z) - np.float64(self.config.caution)
