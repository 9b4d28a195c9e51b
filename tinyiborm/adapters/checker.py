"""The env checker: it copies, converts and checks every array that a user's task returns."""

from functools import cached_property
from typing import Any

import numpy as np

from tinyiborm.adapters import probes
from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.envs.checks import Shape, flags, numbers, whole_numbers
from tinyiborm.envs.protocol import FullTask, Observation, Step, sizes


def _unpacked(form: Any, call: str, given: Any) -> Any:
    try:
        return form(*given)
    except TypeError as error:
        expected = f"{form.__name__}({', '.join(form._fields[:4])})"
        raise UserError(f"the task's {call} gave {given!r:.60}; expected {expected}") from error


class EnvChecker(FullTask):
    """Wraps a user's task, and checks everything that the task returns.

    It also enforces a time limit, so that every episode ends.
    """

    def __init__(
        self, inner: Any, time_limit: int, continuous: bool = False, adapter: Any = None
    ) -> None:
        """For a Gymnasium or PettingZoo environment, `inner` and `adapter` are the same object."""
        self.inner, self.adapter, self.time_limit, self.cut_off = inner, adapter, time_limit, 0
        self.masked = bool(getattr(inner, "masked", False))
        self.continuous, self.can_restart = continuous, bool(adapter)
        self.winnable = False
        self.has_equal_rewards = True  # whether all agents got the same reward at every step so far
        self.someone_waits = False  # whether an agent has sat out a step before it finished
        self.learners: int | str = "learners"
        self.shapes: tuple[Shape, Shape] = ("features",), ("teammates", "features")
        self.reset(np.random.default_rng(0), 1)
        count = getattr(inner, "actions", None)
        self.actions = int(whole_numbers("the task's `actions`", count, (), 1, 100_000))
        own, behaviour = seen = self.observe()  # Every later observation must have these sizes.
        self.sizes = sizes(self, seen)
        self.learners, self.shapes = own.shape[1], (own.shape[2:], behaviour.shape[2:])
        numbered = [f"agent {number}" for number in range(own.shape[1])]
        self.agent_names = list(map(str, getattr(inner, "agent_names", numbered)))

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        if episodes > 1 and self.alone:
            raise UserError("episodes of this task disturb each other: play one at a time")
        self.inner.reset(rng, episodes)
        self.episodes, self.time = episodes, np.zeros(episodes, int)

    def restart(self, rng: np.random.Generator, ended: Array) -> None:
        self.adapter.restart(rng, ended)
        self.time[ended] = 0

    def keep(self, running: Array) -> None:
        self.inner.keep(running.copy())
        self.episodes, self.time = int(running.sum()), self.time[running]

    def observe(self) -> Observation:
        return self.check_observation(self.inner.observe(), self.episodes)

    def check_observation(self, seen: Any, episodes: int | str = "episodes") -> Observation:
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
            # Tasks often give an empty mask after an agent's last step. We then allow every action.
            mask[~mask.any(-1)] = 1
        return Observation(own, behaviour)

    def step(self, actions: Array) -> Step:
        if actions.dtype.kind == "f" and not np.isfinite(actions).all():
            # The method caused this, and not the task.
            raise FloatingPointError("the actions became NaN")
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
            waiting=flag_field("waiting", team),
        )
        self.time += 1
        if self.has_equal_rewards and self.learners != 1:
            self.has_equal_rewards = bool((step.rewards == step.rewards[:, :1]).all())
        if step.acting is not None and not (self.adapter or self.someone_waits):
            is_gone = False if step.finished is None else step.finished
            self.someone_waits = not (step.acting | is_gone).all()
        # Some tasks report success only on the step when it happens.
        self.winnable |= step.success is not None
        if self.winnable and step.success is None:
            step = step._replace(success=np.zeros(each, bool))
        if (is_late := self.time >= self.time_limit).any():
            self.cut_off += int((is_late & ~(step.terminated | step.truncated)).sum())
            return step._replace(truncated=np.where(is_late, ~step.terminated, step.truncated))
        return step

    @cached_property
    def alone(self) -> bool:  # type: ignore[override]
        return bool(self.adapter and self.adapter.copies_interfere())

    @cached_property
    def competes(self) -> bool:
        return self.learners != 1 and probes.competes(self)

    @cached_property
    def repeatable(self) -> bool:
        return probes.repeats(self)

    def saved_state(self) -> Arrays:
        kept = {
            "sizes": self.sizes,
            "winnable": self.winnable,
            "paid_alike": self.has_equal_rewards,
        }
        kept |= {"someone_waits": True} if self.someone_waits else {}
        return {f"task/{name}": np.asarray(value) for name, value in kept.items()}

    def merge_state(self, arrays: Arrays) -> float:
        self.has_equal_rewards &= bool(arrays["task/paid_alike"])
        self.someone_waits |= "task/someone_waits" in arrays
        return 1.0

    def restore(self, arrays: Arrays) -> None:
        if (then := str(arrays.get("task/sizes", self.sizes))) != self.sizes:
            raise UserError(f"the run's task had {then}; this task has {self.sizes}")
        self.winnable = bool(arrays.get("task/winnable", False))
        self.has_equal_rewards = bool(arrays.get("task/paid_alike", True))
        self.someone_waits = "task/someone_waits" in arrays


def _or_no_teammates(value: Any, empty_shape: tuple[Any, ...]) -> Any:
    """Convert None or an empty list to an empty array, for a task without teammates."""
    if isinstance(value, np.ndarray) and (value.size or value.ndim == len(empty_shape)):
        return value
    empty = value is None or not np.array(value, object).size
    return np.zeros(empty_shape) if empty else value
