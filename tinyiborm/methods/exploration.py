"""Exploration noise that lasts for several steps.

Independent random actions tend to cancel each other out, so the agent stays near its start.
"""

from collections.abc import Callable

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.protocol import Observation, Rollout, random_actions

Act = Callable[[Observation], Array]

LONGEST_REPEAT = 30  # steps


def repeating(
    act: Act, chance: Callable[[], float], rollout: Rollout, rng: np.random.Generator
) -> Act:
    """εz-greedy exploration (Dabney et al., 2021), on top of `act`.

    With probability `chance()`, an agent repeats a random action for n steps. The probability
    of n falls like 1 / n², so most repeats are short and a few are long.
    """
    task = rollout.task
    shape = task.observe().own.shape[:2]
    repeated, steps_left = np.zeros(shape, int), np.zeros(shape, int)

    def explore(seen: Observation) -> Array:
        actions, left = repeated[rollout.live], steps_left[rollout.live] - 1
        starts = (left <= 0) & (rng.random(left.shape) < chance())
        if starts.any():
            actions[starts] = random_actions(task, seen.own[starts], rng)
            left[starts] = np.minimum(rng.zipf(2.0, starts.sum()), LONGEST_REPEAT)
        if task.masked:  # A repeat ends as soon as its action is forbidden.
            left *= np.take_along_axis(seen.own, actions[..., None], -1)[..., 0] > 0
        repeated[rollout.live], steps_left[rollout.live] = actions, left
        return np.where(left > 0, actions, act(seen))

    return explore


class StickyNoise:
    """What `repeating` does for Q-learning, for a policy that samples its actions.

    An action is sampled by adding Gumbel noise to the logits, and taking the largest sum. In half
    of the episodes the noise is drawn anew at every step, which explores near the start. In the
    other half the noise is kept for about 20 steps, so the agent repeats an action and travels far.
    A task may need both kinds of exploration.
    """

    # The probability of new noise at each step. Each episode is given one of these two values.
    chances = 1.0, 0.05

    def __init__(self, rollout: Rollout, rng: np.random.Generator) -> None:
        self.rollout, self.rng, self.episodes = rollout, rng, len(rollout.live)
        self.noise: Array | None = None

    def sample(self, logits: Array) -> Array:
        """Actions for the running episodes, from their (E, L, actions) logits."""
        if self.noise is None:
            self.noise = self.rng.gumbel(size=(self.episodes, *logits.shape[1:]))
            self.chance = self.rng.choice(self.chances, (self.episodes, 1, 1))
        live = self.rollout.live
        changes = self.rng.random((*logits.shape[:2], 1)) < self.chance[live]
        self.noise[live] = np.where(changes, self.rng.gumbel(size=logits.shape), self.noise[live])
        return (logits + self.noise[live]).argmax(-1)


def drifting_noise(rollout: Rollout, rng: np.random.Generator) -> Callable[[float], Array]:
    """Ornstein-Uhlenbeck noise with a standard deviation of 1, for each continuous action.

    Each draw takes a `memory`: the correlation between the last step's noise and this step's.
    """
    task = rollout.task
    noise = rng.standard_normal((*task.observe().own.shape[:2], task.actions))

    def draw(memory: float) -> Array:
        last = noise[rollout.live]
        noise[rollout.live] = new = rng.normal(memory * last, np.sqrt(1 - memory**2))
        return new

    return draw
