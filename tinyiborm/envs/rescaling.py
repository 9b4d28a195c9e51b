"""Takes the units out of a task, so that one set of defaults serves any."""

from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays
from tinyiborm.envs.protocol import Observation, Step, peek
from tinyiborm.envs.returns import random_play
from tinyiborm.envs.scales import FAR, Scales
from tinyiborm.envs.wrappers import Wrapper


def _random_sample(task: Any) -> tuple[Arrays, Array]:
    """(steps, L, features) observations, with NaN for an absent agent, and (steps, L) rewards."""
    size = sum(part.shape[1] * part.shape[-1] for part in peek(task))
    steps = np.clip(2_000_000 // size, 128, 1000)  # Large observations would fill the memory.
    seen: dict[str, list[Array]] = {"own": [], "behaviour": []}
    rewards: list[Array] = []
    while (left := steps - sum(map(len, rewards))) > 0:
        for (own, behaviour), step in random_play(task, seed=len(rewards), budget=left):
            present = True if step.acting is None else step.acting[..., None]
            seen["own"].append(np.where(present, own, np.nan))
            if behaviour.size:  # Teammates share their scales, so one at a time will do.
                slot = len(rewards) % behaviour.shape[2]
                seen["behaviour"].append(np.where(present, behaviour[:, :, slot], np.nan))
            rewards.append(step.rewards)
    sample = {name: np.concatenate(parts, dtype=float) for name, parts in seen.items() if parts}
    return sample, np.concatenate(rewards)


def _weights(rewards: Array) -> Array:
    """For each agent 1, unless all that it is paid is tiny beside another's usual reward."""
    sizes = np.ma.masked_equal(np.abs(rewards), 0)
    usual = np.ma.median(sizes, 0).filled(0).max()
    largest = sizes.max(0).filled(usual)
    tiny = (FAR * largest < usual) & (sizes.count(0) >= 30)
    return np.divide(usual, largest, out=np.ones(len(largest)), where=tiny)


class Rescaled(Wrapper):
    """Centres and scales each feature, and gives rewards for learning a unit of their own."""

    may_change_actions = False

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self.scales: dict[str, Scales] = {}  # for `own` and `behaviour`
        self.learning = False  # Only training may change a scale.
        # It is the largest reward of random play, or else the first. Runs from before format 3
        # have none, and leave far values as they are.
        self.reward_unit: float | None = None
        self.reward_weights = np.ones(1)  # for agents who are paid in different units
        self.largest_reward = 1.0  # in that unit

    def start_learning(self) -> None:
        self.learning = True

    def measure(self, inherits: bool = False) -> None:
        """Play a little at random, to see where each feature lies.

        If it `inherits`, the present scales are another run's, and those that suit are kept.
        """
        sample, rewards = _random_sample(self.inner)
        for name, values in sample.items():
            scales = Scales.of(values)
            if inherits:
                unscaled = Scales(np.zeros_like(scales.centre), np.ones_like(scales.centre))
                scales.inherit(self.scales.get(name, unscaled))
            self.scales[name] = scales
        if self.masked:
            own, mask = self.scales["own"], np.s_[:, : self.actions]
            own.centre[mask], own.spread[mask], own.resting[mask] = 0, 1, np.nan
        self.reward_weights = _weights(rewards)
        unit = float(np.abs(rewards * self.reward_weights).max())
        if not (self.reward_unit and unit / FAR <= self.reward_unit <= unit * FAR):
            self.reward_unit, self.largest_reward = unit, 1.0

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        self.finished: Array | None = None

    def step(self, actions: Array) -> Step:
        step = self.inner.step(actions)
        self.finished = step.finished
        return step

    def keep(self, running: Array) -> None:
        self.inner.keep(running)
        self.finished = None if self.finished is None else self.finished[running]

    def observe(self) -> Observation:
        own, behaviour = self.inner.observe()
        own = self.shown("own", own[:, :, None])[:, :, 0]
        return Observation(own, self.shown("behaviour", behaviour))

    def shown(self, name: str, values: Array) -> Array:
        if name not in self.scales:
            return values.astype(np.float32, copy=False)
        if self.learning:
            # The row of an agent that has left is blank.
            self.scales[name].notice(values, absent=self.finished)
        x = self.scales[name].applied(values)
        # A trained policy goes where random play never did. That must not swamp the network.
        if self.reward_unit is not None and (far := np.abs(x) > FAR).any():
            x[far] = np.sign(x[far]) * (FAR + np.log1p(np.abs(x[far]) - FAR))
        return x.astype(np.float32, copy=False)

    def for_learning(self, rewards: Array, team_reward: bool) -> Array:
        """The unit never changes, so that old and new transitions agree."""
        if self.reward_unit is None:
            return rewards
        weighted = rewards if team_reward else rewards * self.reward_weights
        largest = float(np.abs(weighted).max())
        self.reward_unit = self.reward_unit or largest
        unit = self.reward_unit or 1
        self.largest_reward = max(self.largest_reward, largest / unit)
        return weighted / unit

    def state(self) -> Arrays:
        state = self.inner.state()
        for name, scales in self.scales.items():
            state |= scales.state(f"task/{name}")
        if self.reward_unit is not None:
            state["task/reward"] = np.array(self.reward_unit)
            state["task/reward_weights"] = self.reward_weights
            state["task/largest_reward"] = np.array(self.largest_reward)
        return state

    def restore(self, arrays: Arrays) -> None:
        self.inner.restore(arrays)
        names = (name for name in Observation._fields if f"task/{name}" in arrays)
        self.scales = {name: Scales.restored(arrays, f"task/{name}") for name in names}
        self.reward_unit = float(arrays["task/reward"]) if "task/reward" in arrays else None
        self.reward_weights = arrays.get("task/reward_weights", np.ones(1))
        self.largest_reward = float(arrays.get("task/largest_reward", 1))

    def catch_up(self, arrays: Arrays) -> float:
        """Take over what a copy in another process has found out. What is settled here stands."""
        for name, ours in self.scales.items():
            theirs = Scales.restored(arrays, f"task/{name}")
            news = np.isnan(theirs.resting) & ~np.isnan(ours.resting)
            ours.centre[news], ours.spread[news] = theirs.centre[news], theirs.spread[news]
            ours.resting[news] = np.nan
        self.inner.catch_up(arrays)
        if not (their_unit := float(arrays.get("task/reward", 0))):
            return 1.0
        self.reward_unit = self.reward_unit or their_unit
        factor = their_unit / self.reward_unit
        self.largest_reward = max(
            self.largest_reward, factor * float(arrays["task/largest_reward"])
        )
        return factor
