"""Navigation as a `Task`: for a team that learns, and for one agent among strangers."""

from dataclasses import replace

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation.layouts import random_layouts
from tinyiborm.envs.navigation.rules import World
from tinyiborm.envs.navigation.views import View
from tinyiborm.envs.protocol import FullTask, Observation, Step


class Navigation(World, FullTask):
    per_episode = (*World.per_episode, "badges")
    # If an evaluation sets these layouts, `reset` uses them instead of random layouts.
    layouts: Array | None = None

    def __init__(self, agents: int, view: View | None = None) -> None:
        super().__init__(agents)
        self.view = view or View()

    def use_authors_view(self) -> None:
        """Show positions as the authors' SMADQN code does."""
        if self.view.behaviour == "positions":
            self.view = replace(self.view, behaviour="authors")

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        given = self.layouts
        self.load(random_layouts(rng, episodes, self.agents) if given is None else given, rng)

    def load(self, layouts: Array, rng: np.random.Generator) -> None:
        super().load(layouts, rng)
        self.badges = rng.standard_normal((*self.picks.shape, self.view.badges), np.float32)

    def observe(self, view: View | None = None) -> Observation:
        return (view or self.view).of(self, self.badges)


class Strangers(Navigation):
    """One agent learns. The others walk to distinct hidden targets, which leaves one free."""

    per_episode = (*Navigation.per_episode, "hidden", "last_moved")

    def load(self, layouts: Array, rng: np.random.Generator) -> None:
        super().load(layouts, rng)
        # The learner's entry is the one target that is free.
        self.hidden = rng.permuted(self.learners, axis=1)
        self.learners = rng.integers(self.agents, size=(len(layouts), 1))
        self.last_moved = np.ones(len(layouts), int)

    def of_learners(self, values: Array) -> Array:
        return values[np.arange(len(values))[:, None], self.learners]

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
        """The step of the learner's last move. Time spent waiting on its target doesn't count."""
        return self.last_moved
