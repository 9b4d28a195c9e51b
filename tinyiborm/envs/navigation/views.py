"""What an agent observes. Positions are relative to it, and teammates sorted by x."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation.rules import World
from tinyiborm.envs.protocol import Observation

SCALE = 15.0  # Observations give positions in units of the side of the paper's arena.
LAST_PICK = 0.2  # The last pick's one-hot is this high. At 1, it would drown out the positions.


@cache
def _codes(agents: int, distractors: int) -> Array:
    """A fixed code for each pick, in the first half of the features."""
    codes = np.random.default_rng(0).normal(0, 0.5, (agents, distractors))
    codes[:, (distractors + 1) // 2 :] = 0
    return codes


@dataclass(frozen=True)
class View:
    behaviour: str = "positions"  # or "headings", or "authors" for the authors' SMADQN code
    distractors: int = 0
    badges: int = 0
    training: bool = False

    def of(self, task: World, badges: Array) -> Observation:
        teammates = task.of_learners(task.teammates(task.positions))  # (E, L, J)
        theirs = np.arange(len(teammates))[:, None, None], teammates  # indexes (E, N, ...) arrays
        me, rows = task.of_learners(task.positions)[:, :, None], teammates.shape[:2]
        targets = (task.targets[:, None] - me).reshape(*rows, -1) / SCALE
        now = (task.positions[theirs] - me) / SCALE
        own = [targets, now.reshape(*rows, -1)]
        if self.behaviour == "authors":
            order_then = task.of_learners(task.teammates(task.before))
            then = task.before[theirs[0], order_then] - task.of_learners(task.before)[:, :, None]
            behaviour = [then / SCALE, now]
        else:
            own.append(LAST_PICK * (task.of_learners(task.picks)[..., None] == range(task.agents)))
            if self.behaviour == "headings":
                behaviour = [self.headings(task)[theirs]]
            else:
                before = (task.before[theirs] - me) / SCALE
                behaviour = [targets[:, :, None].repeat(task.agents - 1, 2), now, before]
        if self.distractors:
            behaviour.append(self.cues(task)[theirs])
        if self.badges:
            behaviour.append(badges[theirs])
        return Observation(*(np.concatenate(p, -1, dtype=np.float32) for p in (own, behaviour)))

    def headings(self, task: World) -> Array:
        """(E, N, 2N + 2): unit vectors from where each agent stood to each target, and its move."""
        ways = task.targets[:, None] - task.before[:, :, None]
        ways /= np.maximum(np.hypot(ways[..., :1], ways[..., 1:]), 1e-9)
        return np.concatenate(
            [ways.reshape(*task.picks.shape, -1), task.positions - task.before], -1
        )

    def cues(self, task: World) -> Array:
        """(E, N, distractors): the noisy code of each agent's last pick, in training.

        In the test it is the code of a random pick, which looks the same and says nothing.
        """
        revealing = self.training and task.time > 0
        cued = task.picks if revealing else task.rng.integers(task.agents, size=task.picks.shape)
        return task.rng.normal(_codes(task.agents, self.distractors)[cued], 0.25)
