"""The kinds of task that aren't built in: one is named by --env, and one is passed as an object."""

import math
import os
import sys
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from tinyiborm.adapters import factories, probes
from tinyiborm.adapters.adapter import Adapter, Options, has_tuple_actions
from tinyiborm.adapters.checker import EnvChecker
from tinyiborm.adapters.copies import Original
from tinyiborm.adapters.translators import EnvironmentTranslator, TaskTranslator
from tinyiborm.common import UserError, Watch
from tinyiborm.common.settings import setting
from tinyiborm.envs.kind import ANY_ACTIONS, BOARD_GAME, CONTINUOUS, DISCRETE, Frame, Kind

# These are the time limits, in steps, for an environment and for a `Task` that declare none.
ENVIRONMENT_LIMIT, TASK_LIMIT = 1000, 10_000
NO_SCREEN = (
    ". This machine has no screen: run the command under xvfb-run, "
    "or for MuJoCo set MUJOCO_GL to egl or osmesa"
)


def _take_agents(options: dict[str, Any], checker: EnvChecker) -> None:
    """Remove --agents from an evaluation's options, and check that it matches the task."""
    if (agents := options.pop("agents", None)) not in (None, checker.learners):
        raise UserError(f"--agents is {agents}, but this task has {checker.learners}")


@dataclass
class OutsideKind(Kind):
    name = "outside"
    # No flag changes these rules. A run that was trained under other rules brings its own.
    tuples_are_teams = False  # whether Tuple spaces mean several agents, though nothing says so
    calls_action_masks = True  # whether an environment's `action_masks()` gives its masks
    checks_wrappers = True  # whether wrappers that don't survive copying are refused
    remembers_waits = False  # whether an agent's history includes the steps that it sat out

    env_arg: str = setting(
        "", "An argument for the task's constructor, as NAME=VALUE. May be repeated."
    )
    time_limit: int | None = setting(None, "Steps after which an episode is cut off.", 1, 10**9)
    agents: int | None = setting(
        None, "Number of agents in a Gymnasium environment with Tuple spaces.", 1, 10_000
    )
    masks: bool = setting(True, "Obey the task's action masks.")
    interests: str = setting(
        "auto",
        "Whether the agents are one team (shared), which turns on --team-reward, or compete "
        "(opposed), which forbids it.",
        "auto",
        "shared",
        "opposed",
    )

    def __post_init__(self) -> None:
        arguments = factories.keywords(self.env_arg)
        self.env_arg = repr(arguments) if arguments else ""  # A run records it as text.
        super().__post_init__()
        self.original: Original | None = None  # the environment, if the user handed one over
        self.factory = partial(factories.make_env, self.env, self.find_factory(arguments))

    def find_factory(self, arguments: dict[str, Any]) -> factories.EnvFactory:
        return factories.find_factory(self.env, arguments)

    @classmethod
    def is_called(cls, name: str) -> bool:
        return True

    def make(self, needs: str = ANY_ACTIONS) -> EnvChecker:
        if needs == BOARD_GAME:
            raise UserError(f"this method plays --env tictactoe or go5, not {self.env}")
        made = self.factory()
        if self.agents and (factories.is_task(made) or not has_tuple_actions(made)):
            raise UserError(f"{self.env} doesn't use --agents, which is for Tuple spaces")
        if factories.is_task(made):
            continuous = bool(getattr(made, "continuous", needs == CONTINUOUS))
            self.require(needs, CONTINUOUS if continuous else DISCRETE)
            checker = EnvChecker(made, self.time_limit or TASK_LIMIT, continuous)
            checker.remembers_waits = self.remembers_waits
        else:
            options = Options(
                needs,
                self.masks,
                self.agents,
                self.tuples_are_teams,
                self.calls_action_masks,
                self.checks_wrappers,
                self.remembers_waits,
            )
            adapter = Adapter(self.factory, made, options, self.original)
            limit = max(ENVIRONMENT_LIMIT, adapter.own_limit or 0)
            checker = EnvChecker(adapter, self.time_limit or limit, adapter.continuous, adapter)
            checker.remembers_waits = adapter.spaces.api.remembers_waits
            checker.left_out = sorted(adapter.spaces.left_out)
        if self.interests != "auto":
            checker.competes = self.interests == "opposed"
        return checker

    @cached_property
    def horizon(self) -> int:
        """The time limit in steps: the lower of the user's limit and the task's own limit.

        If neither exists, it is ENVIRONMENT_LIMIT.
        """
        checker = self.make()
        declared = checker.adapter and checker.adapter.own_limit
        limit = declared or probes.truncation(checker, ENVIRONMENT_LIMIT)
        self.close(checker)
        return min(filter(None, (self.time_limit, limit)), default=ENVIRONMENT_LIMIT)

    @cached_property
    def continuous(self) -> bool:
        self.close(checker := self.make())
        return checker.continuous

    @cached_property
    def chooses_behaviour(self) -> bool:  # type: ignore[override]
        checker = self.make()
        self.close(checker)
        return not checker.adapter and self.sample.behaviour.size > 0

    def check_new_run(self, checker: EnvChecker, config: Any) -> None:
        """Refuse settings that would have no effect, or the wrong effect, on this task."""
        own_limit = (checker.adapter and checker.adapter.own_limit) or math.inf
        asked = self.time_limit or factories.keywords(self.env_arg).get("max_episode_steps") or 0
        if asked > own_limit:
            raise UserError(
                f"{self.env} ends its episodes after {own_limit:,} steps, so a limit of {asked:,} "
                "would do nothing: raise the environment's own limit, for example with "
                "--env-arg max_episode_steps or max_cycles"
            )
        if getattr(config, "team_reward", False) and checker.competes:
            raise UserError(
                f"the agents of {self.env} compete, so learning from their summed reward would "
                "teach one side to lose. Choose a method in which each agent learns from its own "
                "reward, such as dqn without --team-reward. If the agents are one team after all, "
                "add --interests shared"
            )

    def close(self, task: Any) -> None:
        made = task.unwrapped.inner
        if hasattr(made, "close") and made is not self.user_task:  # The user closes her own task.
            made.close()

    def score(
        self, player: Any, episodes: int | None, seed: int, watch: Watch, **options: Any
    ) -> dict[str, Any]:
        checker = player.task.unwrapped
        _take_agents(options, checker)
        # If we can't seed the copies, they might all play the same episode. In that case, a single
        # copy plays all the episodes in turn.
        self.side_by_side = 1 if checker.adapter and not checker.repeatable else 50
        competes, repeatable, checker.cut_off = checker.competes, checker.repeatable, 0
        scores = super().score(player, episodes, seed, watch, **options)
        one_team = (
            checker.has_equal_rewards if self.interests == "auto" else self.interests == "shared"
        )
        scores |= {"one_team": one_team, "competitive": competes, "repeatable": repeatable}
        return scores | ({"cut_off_at": checker.time_limit} if checker.cut_off else {})

    def film(self, player: Any, seed: int, **options: Any) -> Iterator[Frame]:
        """Render one episode. If the environment has no render mode, it is made again with one."""
        _take_agents(options, player.task.unwrapped)
        if adapter := player.task.unwrapped.adapter:
            first = adapter.pool[0].env
            if "rgb_array" not in getattr(first, "metadata", {}).get("render_modes", ()):
                raise UserError(f"{self.env} doesn't draw itself: it has no rgb_array render mode")
            if getattr(first, "render_mode", None) != "rgb_array":
                adapter.drop_copies()
                adapter.factory = partial(self.factory, render_mode="rgb_array")
        return super().film(player, seed, **options)

    def picture(self, player: Any) -> Frame:
        if not hasattr(task := player.task.unwrapped.inner, "render"):
            raise UserError(f"{self.env} doesn't draw itself: it has no render()")
        try:
            pixels = np.array(task.render())
        except Exception as error:  # Each graphics library raises its own types of error.
            screen = os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
            cause = f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
            advice = "" if screen or sys.platform != "linux" else NO_SCREEN
            raise UserError(f"{self.env} failed to draw itself ({cause}){advice}") from error
        if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or pixels.dtype.kind not in "iuf":
            raise UserError(
                f"the task's render() gave {pixels.dtype} {pixels.shape}; "
                "expected pixels of shape (height, width, 3), from render_mode='rgb_array'"
            )
        scale = 255 if pixels.dtype.kind == "f" and pixels.max() <= 1 else 1
        return (scale * pixels[..., :3]).astype(np.uint8)

    def translator(self, player: Any) -> TaskTranslator:
        checker = player.task.unwrapped
        remembers = player.task.remembers or bool(checker.adapter and player.shown != "nothing")
        return (EnvironmentTranslator if checker.adapter else TaskTranslator)(checker, remembers)


def _itself(task: Any) -> Any:
    """The env factory of a `Task` object, which always returns that same object."""
    return task


@dataclass
class HandedKind(OutsideKind):
    """A task or an environment that the user passed as an object, with `task=`.

    A `tinyiborm.Task` is used directly. An environment is copied, and is copied again whenever the
    user has changed it.
    """

    env: str = field(default="your own task", init=False)
    env_arg: str = field(default="", init=False)

    def __init__(self, task: Any, **options: Any) -> None:
        self.task = task
        super().__init__(HandedKind.env, **options)

    @property
    def user_task(self) -> Any:
        return self.task

    def find_factory(self, arguments: dict[str, Any]) -> factories.EnvFactory:
        if isinstance(self.task, type) or not factories.is_playable(self.task):
            raise UserError(
                "task= takes an object with reset, observe, step and keep, a Gymnasium Env "
                f"or a PettingZoo environment, not {self.task!r:.60}"
            )
        if factories.is_task(self.task):
            return partial(_itself, self.task)
        self.original = Original(self.task)
        return self.original

    def apart(self) -> "Kind | None":
        """Return a copy for evaluation, since playing a `Task` may change its state."""
        if self.original:
            return self
        try:
            return deepcopy(self)
        except Exception:  # A task can't be copied if it holds a connection, for example.
            return None
