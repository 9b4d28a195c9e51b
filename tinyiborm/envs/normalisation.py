"""Normalises observations and rewards, so that the same default settings suit many tasks."""

from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.envs.protocol import Observation, Step, peek
from tinyiborm.envs.returns import random_play
from tinyiborm.envs.statistics import FAR, Statistics, compressed
from tinyiborm.envs.wrappers import Wrapper

# The statistics are updated whenever the number of observations has grown by this share, which
# happens about a hundred times in a long run. Each update rewrites the replay buffer, so more
# frequent updates would cost time.
GROWTH = 0.05


def _random_sample(task: Any) -> tuple[Arrays, Array, Array]:
    """Play at random, and return the observations, a mask of who acted, and the rewards.

    The observations have the shape (steps, L, 1, features).
    """
    size = sum(part.shape[1] * part.shape[-1] for part in peek(task))
    steps = np.clip(2_000_000 // size, 128, 1000)  # Large observations would fill the memory.
    seen: dict[str, list[Array]] = {"own": [], "behaviour": []}
    present: list[Array] = []
    rewards: list[Array] = []
    while (left := steps - sum(map(len, rewards))) > 0:
        for (own, behaviour), step in random_play(task, seed=len(rewards), budget=left):
            seen["own"].append(own[:, :, None])
            # Teammates share their statistics, so one teammate per step is enough.
            if behaviour.size:
                seen["behaviour"].append(behaviour[:, :, [len(rewards) % behaviour.shape[2]]])
            present.append(np.ones(own.shape[:2], bool) if step.acting is None else step.acting)
            rewards.append(step.rewards)
    sample = {name: np.concatenate(parts) for name, parts in seen.items() if parts}
    return sample, np.concatenate(present), np.concatenate(rewards)


def _reward_weights(rewards: Array) -> Array:
    """A factor for each agent's rewards, which is normally 1.

    If all of an agent's rewards are tiny beside another agent's median reward, the factor scales
    them up to that size.
    """
    sizes = np.ma.masked_equal(np.abs(rewards), 0)
    usual = np.ma.median(sizes, 0).filled(0).max()
    largest = sizes.max(0).filled(usual)
    tiny = (FAR * largest < usual) & (sizes.count(0) >= 30)
    return np.divide(usual, largest, out=np.ones(len(largest)), where=tiny)


def _statistics_in(arrays: Arrays) -> dict[str, Statistics]:
    tables = {name: arrays.get(f"task/statistics/{name}") for name in Observation._fields}
    return {name: Statistics(table.copy()) for name, table in tables.items() if table is not None}


class Normalised(Wrapper):
    """Standardises each feature by running statistics, and divides rewards by a fixed unit.

    The statistics change only between rollouts, so one rollout is normalised in one way throughout.
    """

    may_change_actions = False
    # A checkpoint keeps these, beside the statistics.
    kept = (
        "follows_training",
        "compresses",
        "reward_unit",
        "reward_weights",
        "return_range",
        "gamma",
    )

    def __init__(self, inner: Any, gamma: float = 0.0) -> None:
        super().__init__(inner)
        self.statistics: dict[str, Statistics] = {}  # for `own` and `behaviour`
        # Whether training updates the statistics.
        self.follows_training = False
        self.is_learning = False  # Only training episodes enter the statistics.
        # Whether outliers are compressed and returns are scaled.
        self.compresses = False
        # Rewards are divided by this unit. It is the size of the largest reward in random play, or,
        # if random play earned nothing, the size of the first reward in training.
        self.reward_unit = 1.0
        self.reward_weights = np.ones(1)  # for agents whose rewards have different units
        # `return_range` holds the lowest and the highest discounted return so far, in reward units.
        self.gamma, self.return_range = gamma, np.zeros(2)

    @property
    def largest_return(self) -> float:
        return max(1.0, float(np.abs(self.return_range).max()))

    @property
    def replay_columns(self) -> tuple[str, ...]:
        return ("agent", "next_agent") if self.follows_training else ()

    def measure(self, inherits: bool = False) -> None:
        """Play a little at random, to get the first statistics and the unit of reward.

        `inherits` means that the current statistics come from the run that this run starts from.
        They are kept wherever their scale suits this task.
        """
        sample, present, rewards = _random_sample(self.inner)
        for name, values in sample.items():
            statistics = Statistics.of(values, present)
            if inherits:
                plain = np.zeros_like(statistics.table)
                plain[1] = 1  # A run without statistics saw each feature as it is.
                statistics.inherit(self.statistics.get(name, Statistics(plain)))
            self.statistics[name] = statistics
        self.exempt_action_mask()
        self.reward_weights = _reward_weights(rewards)
        unit = float(np.abs(rewards * self.reward_weights).max())
        if not (inherits and unit / FAR <= self.reward_unit <= unit * FAR):
            self.reward_unit, self.return_range = unit, np.zeros(2)
        self.follows_training = self.compresses = True

    def exempt_action_mask(self) -> None:
        """Make normalisation leave the action mask, at the front of `own`, unchanged."""
        if self.masked:
            own, mask = self.statistics["own"], np.s_[:, : self.actions]
            own.mean[mask], own.std[mask], own.offset[mask] = 0, 1, 0

    def start_learning(self) -> None:
        self.is_learning = True

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        # An (E, L) mask of the agents that haven't left. The others' observations are blank.
        self.present: Array | None = None
        self.last_standardised: Arrays = {}  # They enter the statistics at the next step.
        self.discounted = np.zeros((episodes, 1))

    def restart(self, rng: np.random.Generator, ended: Array) -> None:
        self.inner.restart(rng, ended)
        self.discounted[ended] = 0
        self.present = None if self.present is None else self.present | ended[:, None]

    def observe(self) -> Observation:
        own, behaviour = self.inner.observe()
        own = self.normalised("own", own[:, :, None])[:, :, 0]
        return Observation(own, self.normalised("behaviour", behaviour))

    def normalised(self, name: str, values: Array) -> Array:
        if (statistics := self.statistics.get(name)) is None:
            return values.astype(np.float32, copy=False)
        if self.is_learning and self.follows_training:
            statistics.start_features(values, self.present)
            standardised = self.last_standardised[name] = statistics.standardised(values)
        else:
            standardised = statistics.standardised(values)
        x = standardised + statistics.offset[:, None].astype(np.float32)
        return compressed(x) if self.compresses else x

    def step(self, actions: Array) -> Step:
        step = self.inner.step(actions)
        # Only after the step do we know which agents acted on the last observation.
        for name, standardised in self.last_standardised.items():
            self.statistics[name].add(standardised, step.acting)
        self.last_standardised = {}
        self.present = None if step.finished is None else ~step.finished
        return step

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        self.present = None if self.present is None else self.present[running]
        self.last_standardised = {
            name: values[running] for name, values in self.last_standardised.items()
        }
        self.discounted = self.discounted[running]

    def for_learning(self, rewards: Array, team_reward: bool) -> Array:
        """Scale the rewards. The unit never changes, so that old and new transitions agree."""
        weighted = rewards if team_reward else rewards * self.reward_weights
        self.reward_unit = self.reward_unit or float(np.abs(weighted).max())
        rewards = weighted / (self.reward_unit or 1)
        if self.compresses:
            self.discounted = self.gamma * self.discounted + rewards
            self.widen_return_range(self.discounted)
        return rewards

    def widen_return_range(self, returns: Array) -> None:
        low, high = self.return_range
        self.return_range = np.array([min(low, returns.min()), max(high, returns.max())])

    def needs_update(self) -> bool:
        own = self.statistics.get("own")
        return own is not None and own.recent[0].sum() > GROWTH * own.count.sum()

    def update_statistics(self, replay: Arrays) -> None:
        earlier = self.saved_state()
        for statistics in self.statistics.values():
            statistics.update()
        self.exempt_action_mask()
        self.renormalise(replay, earlier)

    def renormalise(self, rows: Arrays, earlier: Arrays) -> None:
        for name, then in _statistics_in(earlier).items():
            if (then.table[:3] == self.statistics[name].table[:3]).all():
                continue
            for when in (when for when in ("", "next_") if when + name in rows):
                column, agents = rows[when + name], rows[when + "agent"]
                values = column[..., None, :] if column.ndim == agents.ndim + 1 else column
                self.statistics[name].renormalise(values, agents, then)

    def saved_state(self) -> Arrays:
        state = {f"statistics/{name}": each.table.copy() for name, each in self.statistics.items()}
        state |= {name: np.array(getattr(self, name)) for name in self.kept}
        return self.inner.saved_state() | {f"task/{name}": array for name, array in state.items()}

    def restore(self, arrays: Arrays) -> None:
        self.inner.restore(arrays)
        self.statistics = _statistics_in(arrays)
        for name in self.kept:
            array = arrays.get(f"task/{name}", np.array(getattr(self, name)))
            setattr(self, name, array if array.ndim else array.item())

    def export_state(self) -> Arrays:
        state = self.saved_state()
        for statistics in self.statistics.values():
            statistics.recent[:] = 0
        return state

    def merge_state(self, arrays: Arrays) -> float:
        self.inner.merge_state(arrays)
        for name, theirs in _statistics_in(arrays).items():
            self.statistics[name].merge(theirs)
        # If random play earned nothing, each worker takes its own first reward as the unit. So the
        # workers' units may differ.
        their_unit = float(arrays["task/reward_unit"])
        self.reward_unit = self.reward_unit or their_unit
        factor = their_unit / self.reward_unit if their_unit else 1.0
        self.widen_return_range(factor * arrays["task/return_range"])
        return factor
