"""What an agent observes. Positions are relative to the agent, and teammates are sorted by x."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tinyiborm.common import Array
from tinyiborm.envs.navigation.rules import World
from tinyiborm.envs.protocol import Observation

SCALE = 15.0  # Observations give positions in units of the side of the paper's arena.
# The last pick's one-hot vector is scaled by this. At 1, it would outweigh the positions.
LAST_PICK = 0.2


@cache
def _codes(agents: int, distractors: int) -> Array:
    """A fixed random vector for each pick. The second half of its features is zero."""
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
        """The (E, N, distractors) distractor features of each agent.

        In training, they are a noisy code for the agent's last pick. In a test, they are the code
        for a random pick, which looks the same but carries no information.
        """
        revealing = self.training and task.time > 0
        cued = task.picks if revealing else task.rng.integers(task.agents, size=task.picks.shape)
        return task.rng.normal(_codes(task.agents, self.distractors)[cued], 0.25)
