"""An environment in which agents take turns. It needs the `pettingzoo` extra."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Tally(AECEnv):
    """Two players add to a total, in the given order. Both see the time and the total."""

    metadata, render_mode, possible_agents = {}, None, ["a", "b"]

    def __init__(self, order="abaabbab", masks=False):
        self.order, self.masks = order, masks

    def observation_space(self, agent):
        return spaces.Box(0, np.inf, (2,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe(self, agent):
        return np.float32([self.time + 1, self.total])

    def pass_the_turn(self):
        self.agent_selection = self.order[self.time % len(self.order)]
        masks = {a: {"action_mask": np.full(3, a == self.agent_selection)} for a in "ab"}
        self.infos = masks if self.masks else {"a": {}, "b": {}}

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.total = ["a", "b"], 0, 0
        for name in ("rewards", "_cumulative_rewards", "terminations", "truncations"):
            setattr(self, name, dict.fromkeys("ab", False))
        self.pass_the_turn()

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.time, self.total = self.time + 1, self.total + action
        self.terminations = dict.fromkeys("ab", self.time == len(self.order))
        self.pass_the_turn()


def spied(method, shown):
    """Makes the method record what it is shown, and count through its actions as time passes."""

    def policy(task):
        shown.append(task.observe())
        return np.full(shown[-1].own.shape[:2], len(shown) % 3)

    method.policy = policy
    return policy
