"""Two options that make watching one's teammates matter: strangers and distractors."""

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.protocol import Observation, Step


class Distracted(Navigation):
    """Adds `distractors` noisy features to each behaviour observation.

    In training, the first half of them also carry a code for that teammate's last pick. In the
    test they carry the code of a random pick: they look the same, and say nothing.
    """

    def __init__(self, agents: int, authors_view: bool, distractors: int, training: bool) -> None:
        super().__init__(agents, authors_view)
        self.training = training
        self.codes = np.random.default_rng(0).normal(0, 0.5, (agents, distractors))
        self.codes[:, (distractors + 1) // 2 :] = 0

    def observe(self) -> Observation:
        own, behaviour = super().observe()
        if not self.codes.size:
            return Observation(own, behaviour)
        revealing = self.training and self.time > 0
        cued = self.picks if revealing else self.rng.integers(self.agents, size=self.picks.shape)
        features = self.rng.normal(self.codes[cued], 0.25)  # (E, N, distractors)
        seen = features[np.arange(len(own))[:, None, None], self.teammates(self.positions)]
        return Observation(own, np.concatenate([behaviour, seen], -1, dtype=np.float32))


class Strangers(Distracted):
    """One agent learns. The others walk to distinct hidden targets, which leaves one free."""

    per_episode = (*Navigation.per_episode, "hidden", "last_moved")

    def load(self, layouts: Array, rng: np.random.Generator) -> None:
        super().load(layouts, rng)
        self.hidden = rng.permuted(self.learners, axis=1)  # the learner's entry is the free target
        self.learners = rng.integers(self.agents, size=(len(layouts), 1))
        self.last_moved = np.ones(len(layouts), int)

    def observe(self) -> Observation:
        return Observation(*map(self.of_learners, super().observe()))

    def step(self, actions: Array) -> Step:
        picks = self.hidden.copy()
        np.put_along_axis(picks, self.learners, actions, axis=1)
        step = super().step(picks)
        self.last_moved[self.of_learners(self.positions != self.before).any((1, 2))] = self.time
        rewards, teammate_actions = map(self.of_learners, step[:2])
        return step._replace(rewards=rewards, teammate_actions=teammate_actions)

    def best_assignment(self) -> Array:
        return self.hidden

    def steps_taken(self) -> Array:
        """The learner's own: it is not charged for waiting on its target."""
        return self.last_moved


def navigation(
    agents: int,
    strangers: bool = False,
    distractors: int = 0,
    authors_view: bool = False,
    training: bool = False,
) -> Navigation:
    return (Strangers if strangers else Distracted)(agents, authors_view, distractors, training)
