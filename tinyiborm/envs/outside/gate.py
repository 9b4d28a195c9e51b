"""The gate that every outside task passes. What it hands over is copied, converted and checked."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.envs.players import Translator, sizes
from tinyiborm.envs.protocol import Observation, Step
from tinyiborm.envs.returns import random_play

OPPOSED = -0.4  # Two agents compete if their rewards have a correlation below this.

Shape = tuple[int | str, ...]  # a name stands for any size


def _refusal(field: str, found: str, shape: Shape) -> UserError:
    expected = str(shape).replace("'", "")
    return UserError(f"{field} {' '.join(found.split())}; expected numbers of shape {expected}")


def shaped(field: str, value: Any, shape: Shape) -> Array:
    """A copy of `value`, which must be numbers in this shape."""
    try:
        array = np.array(value)
    except ValueError as error:
        raise _refusal(field, "has rows of unequal lengths", shape) from error
    if array.dtype.kind not in "biuf":
        raise _refusal(field, f"is {value!r:.60}", shape)
    if array.shape != shape:
        sizes = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or any(type(n) is int and got != n for got, n in sizes):
            raise _refusal(field, f"has shape {array.shape}", shape)
    return array


def numbers(field: str, value: Any, shape: Shape, dtype: type = np.float32) -> Array:
    array = shaped(field, value, shape)
    if array.size and not (peak := float(np.abs(array).max())) < 1e30:
        found = "NaN" if math.isnan(peak) else f"{peak:g}"
        raise UserError(f"{field} holds {found}; expected finite numbers within ±1e30")
    return array.astype(dtype, copy=False)


def whole_numbers(field: str, value: Any, shape: Shape, low: int, high: int) -> Array:
    array = shaped(field, value, shape)
    if array.size and (wrong := (array < low) | (array > high) | (array % 1 != 0)).any():
        found = array[wrong].item(0)
        raise UserError(f"{field} holds {found:g}; expected whole numbers from {low} to {high}")
    return array.astype(int, copy=False)


def flags(field: str, value: Any, shape: Shape) -> Array:
    array = shaped(field, value, shape)
    return array if array.dtype == bool else whole_numbers(field, array, shape, 0, 1) == 1


def _unpacked(form: Any, call: str, given: Any) -> Any:
    try:
        return form(*given)
    except TypeError as error:
        expected = f"{form.__name__}({', '.join(form._fields[:4])})"
        raise UserError(f"the task's {call} gave {given!r:.60}; expected {expected}") from error


class Gate:
    """A `Task` that is safe to learn from, whatever `inner` does. Every episode of it ends."""

    def __init__(self, inner: Any, time_limit: int, continuous: bool = False) -> None:
        self.inner, self.time_limit, self.cut_off = inner, time_limit, 0
        self.masked = bool(getattr(inner, "masked", False))
        self.continuous = continuous
        self.winnable = False
        self.learners: int | str = "learners"
        self.shapes: tuple[Shape, Shape] = ("features",), ("teammates", "features")
        self.reset(np.random.default_rng(0), 1)
        count = getattr(inner, "actions", None)
        self.actions = int(whole_numbers("the task's `actions`", count, (), 1, 100_000))
        own, behaviour = seen = self.observe()  # From now on, all must have these sizes.
        self.sizes = sizes(self, seen)
        self.learners, self.shapes = own.shape[1], (own.shape[2:], behaviour.shape[2:])
        numbered = [f"agent {number}" for number in range(own.shape[1])]
        self.agent_names = list(map(str, getattr(inner, "agent_names", numbered)))

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.inner.reset(rng, episodes)
        self.episodes, self.time = episodes, 0

    def keep(self, running: Array) -> None:
        self.inner.keep(running.copy())
        self.episodes = int(running.sum())

    def observe(self) -> Observation:
        return self.admit(self.inner.observe(), self.episodes)

    def admit(self, seen: Any, episodes: int | str = "episodes") -> Observation:
        own, behaviour = _unpacked(Observation, "observe()", seen)
        own = numbers("the task's `own`", own, (episodes, self.learners, *self.shapes[0]))
        if not own.size:
            raise UserError(f"the task's `own` has shape {own.shape}; expected no size of 0")
        behaviour = numbers(
            "the task's `behaviour`",
            _or_no_teammates(behaviour, (*own.shape[:2], 0, 0)),
            (*own.shape[:2], *self.shapes[1]),
        )
        if self.masked:
            mask = own[..., : self.actions]
            flags("the task's action mask", mask, (*own.shape[:2], self.actions))
            mask[~mask.any(-1)] = 1  # Tasks often allow nothing after an agent's last step.
        return Observation(own, behaviour)

    def step(self, actions: Array) -> Step:
        if actions.dtype.kind == "f" and not np.isfinite(actions).all():
            raise FloatingPointError("the actions became NaN")  # The method is at fault.
        given = _unpacked(Step, "step()", self.inner.step(actions.copy()))
        each, team = (self.episodes,), (self.episodes, self.learners)

        def flag_field(name: str, shape: Shape) -> Any:
            value = getattr(given, name)
            if value is None and name in Step._field_defaults:
                return None
            return flags(f"the task's `{name}`", value, shape)

        step = Step(
            rewards=numbers("the task's `rewards`", given.rewards, team, np.float64),
            teammate_actions=whole_numbers(
                "the task's `teammate_actions`",
                _or_no_teammates(given.teammate_actions, (*team, 0)),
                (*team, self.shapes[1][0]),
                -1,
                self.actions - 1,
            ),
            terminated=flag_field("terminated", each),
            truncated=flag_field("truncated", each),
            success=flag_field("success", each),
            acting=flag_field("acting", team),
            finished=flag_field("finished", team),
        )
        self.time += 1
        self.winnable |= step.success is not None  # Some tasks mention success only when it comes.
        if self.winnable and step.success is None:
            step = step._replace(success=np.zeros(each, bool))
        if self.time >= self.time_limit:
            self.cut_off += int((~(step.terminated | step.truncated)).sum())
            return step._replace(truncated=~step.terminated)
        return step

    @cached_property
    def competes(self) -> bool:
        """Whether, in random play, one agent tends to lose on the steps on which another gains."""
        if self.learners == 1:
            return False
        # Differences between episodes at the same step leave out what depends on time alone.
        gains: list[Array] = []
        while sum(map(len, gains)) < 2000:
            for _, step in random_play(self, seed=len(gains), budget=8000):
                gains.append(np.diff(step.rewards, axis=0))
        covariance = np.cov(np.concatenate(gains).T)
        deviation = np.sqrt(covariance.diagonal())
        return bool((covariance < OPPOSED * np.outer(deviation, deviation)).any())

    @cached_property
    def repeatable(self) -> bool:
        """Whether the same seeds give the same episodes, whatever was played before them."""

        def played(seed: int) -> list[int]:
            steps = random_play(self, seed, 8 if seed else 800)  # Most show only their starts.
            return [hash(seen.own.tobytes() + step.rewards.tobytes()) for seen, step in steps]

        first = {seed: played(seed) for seed in range(16)}
        if hasattr(self.inner, "drop_copies"):  # New ones show what a constructor draws at random.
            self.inner.drop_copies()
        return first == {seed: played(seed) for seed in reversed(first)}

    def state(self) -> Arrays:
        """What a checkpoint keeps of the task."""
        kept = {"sizes": self.sizes, "winnable": self.winnable}
        return {f"task/{name}": np.asarray(value) for name, value in kept.items()}

    def restore(self, arrays: Arrays) -> None:
        if (then := str(arrays.get("task/sizes", self.sizes))) != self.sizes:
            raise UserError(f"the run's task had {then}; this task has {self.sizes}")
        self.winnable = bool(arrays.get("task/winnable", False))


def _or_no_teammates(value: Any, empty_shape: tuple[Any, ...]) -> Any:
    """With no teammates, None and empty lists will do."""
    if isinstance(value, np.ndarray) and (value.size or value.ndim == len(empty_shape)):
        return value
    empty = value is None or not np.array(value, object).size
    return np.zeros(empty_shape) if empty else value


class TaskTranslator(Translator):
    """For `tinyiborm.policy` on a `Task`, whose observations only need checking."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate

    def read(self, observations: Any, infos: Any, first: bool) -> Observation:
        return self.gate.admit(observations)
