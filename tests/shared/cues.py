"""Variants of the task `toys.Cue`, and short runs on it."""

import toys
from toys import Cue

import tinyiborm

BRIEF = {"steps": 300, "hidden1": 8, "hidden2": 8}


def success(algo, task, out, **settings):
    run = tinyiborm.train(algo, out, task=task, **{"steps": 1500} | settings)
    return tinyiborm.evaluate(run, task=task)["success_rate"]


class Hour(toys.Endless):
    def reset(self, rng, episodes):
        self.time = 0
        super().reset(rng, episodes)

    def step(self, actions):
        self.time += 1
        rewards, teammates, never, _ = super().step(actions)
        return rewards, teammates, never, never | (self.time == 60)


class Duel(Cue):
    """What the first agent wins, the second loses."""

    def step(self, actions):
        rewards, *rest = super().step(actions)
        return (rewards[:, :1] - rewards[:, 1:] + 1) * [1, -1], *rest


class Ageing(Cue):
    """Pays less and less, so a run would notice if another had played it before."""

    age = 0

    def step(self, actions):
        self.age += 1
        rewards, *rest = super().step(actions)
        return rewards / self.age, *rest
