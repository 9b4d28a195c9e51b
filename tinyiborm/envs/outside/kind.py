"""Outside tasks as kinds: one that is named by --env, and one that is handed over in Python."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, UserError
from tinyiborm.common.settings import setting
from tinyiborm.envs.kind import BOARD_GAME, CONTINUOUS, DISCRETE, Frame, Kind, Watch, refuse_options
from tinyiborm.envs.outside.actor import EnvironmentActor, TaskActor
from tinyiborm.envs.outside.adapter import Adapter
from tinyiborm.envs.outside.copies import attributes, copied
from tinyiborm.envs.outside.gate import Gate
from tinyiborm.envs.outside.recipes import Recipe, find_recipe, is_environment, is_task, keywords
from tinyiborm.envs.protocol import Rollout, peek

ENVIRONMENT_LIMIT, TASK_LIMIT = 1000, 10_000  # steps in an episode, where none is declared
REPLAY_BYTES = 100_000_000  # large observations get a shorter replay
Q_LEARNING = {
    "steps": 100_000,
    "side_by_side": 16,
    "learning_rate": 0.002,
    "anneal": 0.5,
    "gamma": 0.95,
    "reward_scale": 10.0,  # or rewards well below 1 drown in the noise of Adam's steps
    "lambda1": 0.1,  # which leaves the TD loss the paper's weight in the task's own units
    "target_rate": 0.02,
    "batch_size": 128,
    "update_every": 8,
    "hidden1": 128,
    "hidden2": 64,
    "epsilon": 0.05,
    "exploration": 0.3,
    "double": True,
    "hindsight": False,
}


@dataclass
class OutsideKind(Kind):
    title = "outside tasks"

    env_arg: str = setting("", "NAME=VALUE for the task's constructor. May be repeated.")
    time_limit: int | None = setting(None, "Steps after which an episode is cut off.", 1, 10**9)
    masks: bool = setting(True, "Obey the task's action masks.")
    interests: str = setting(
        "auto", "Whether agents compete; auto judges by random play.", "auto", "shared", "opposed"
    )

    def __post_init__(self) -> None:
        arguments = keywords(self.env_arg)
        self.env_arg = repr(arguments) if arguments else ""  # text, like any other setting
        super().__post_init__()
        self.recipe = self.find_recipe(arguments)

    def find_recipe(self, arguments: dict[str, Any]) -> Recipe:
        return find_recipe(self.env, arguments)

    @staticmethod
    def is_called(name: str) -> bool:
        return True

    def make(self, needs: str = DISCRETE, authors_view: bool = False) -> Gate:
        if needs == BOARD_GAME:
            raise UserError(f"this method plays --env tictactoe or go5, not {self.env}")
        made = self.recipe()
        if is_task(made):
            limit = TASK_LIMIT
            if hasattr(made, "continuous"):
                self.require(needs, CONTINUOUS if made.continuous else DISCRETE)
        else:
            made = Adapter(self.recipe, made, needs, self.masks)
            limit = max(ENVIRONMENT_LIMIT, made.own_limit or 0)
        gate = Gate(made, self.time_limit or limit, needs == CONTINUOUS)
        if self.interests != "auto":
            gate.competes = self.interests == "opposed"
        return gate

    def check_new_run(self, gate: Gate, config: Any) -> None:
        """Refuses settings that would do something other than what they say."""
        own_limit = getattr(gate.inner, "own_limit", None) or math.inf
        asked = self.time_limit or keywords(self.env_arg).get("max_episode_steps") or 0
        if asked > own_limit:
            raise UserError(
                f"{self.env} ends its episodes after {own_limit:,} steps, so a limit of {asked:,} "
                "would do nothing: raise its own, as with --env-arg max_episode_steps or max_cycles"
            )
        if getattr(config, "team_reward", False) and gate.competes:
            raise UserError(
                f"the agents of {self.env} compete, so learning from their summed reward would "
                "teach one side to lose. Choose a method that pays each its own, such as dqn "
                "without --team-reward. If they are one team after all, add --interests shared"
            )

    def close(self, task: Gate) -> None:
        if hasattr(task.inner, "close"):
            task.inner.close()

    @cached_property
    def transition_bytes(self) -> int:
        own, behaviour = peek(task := self.make())
        self.close(task)
        return 2 * (own[0, 0].nbytes + behaviour[0, 0].nbytes)

    def defaults(self, family: str) -> dict[str, Any]:
        if family != "q-learning":
            return {"steps": 400_000} if family == "a2c" else {}
        return Q_LEARNING | {"replay_size": min(50_000, REPLAY_BYTES // self.transition_bytes)}

    def score(
        self, player: Any, episodes: int | None, seed: int, watch: Watch, **options: Any
    ) -> dict[str, Any]:
        gate = player.task
        competes, repeatable = gate.competes, gate.repeatable
        # Copies whose randomness we can't seed might all play the same episode, so one plays all.
        self.side_by_side = 1 if isinstance(gate.inner, Adapter) and not repeatable else 50
        gate.cut_off = 0
        scores = super().score(player, episodes, seed, watch, **options)
        scores |= {"competitive": competes, "repeatable": repeatable}
        return scores | ({"cut_off_at": gate.time_limit} if gate.cut_off else {})

    @staticmethod
    def describe(name: str, scores: dict[str, Any]) -> str:
        text = Kind.describe(name, scores)
        if limit := scores.get("cut_off_at"):
            text += f"\nEpisodes were cut off after {limit:,} steps: see --time-limit."
        if not scores.get("repeatable", True):
            text += (
                "\nThe seed doesn't fully determine this task, so runs and tests may not repeat."
            )
        return text

    def drawable(self, gate: Gate) -> Gate:
        """An environment has to be told at its making that it is to draw."""
        if isinstance(adapter := gate.inner, Adapter):
            first = adapter.pool[0].env
            if "rgb_array" not in getattr(first, "metadata", {}).get("render_modes", ()):
                raise UserError(f"{self.env} doesn't draw itself: it has no rgb_array render mode")
            if getattr(first, "render_mode", None) != "rgb_array":
                adapter.close()
                adapter.recipe = partial(self.recipe, render_mode="rgb_array")
        elif not hasattr(gate.inner, "render"):
            raise UserError(f"{self.env} doesn't draw itself: it has no render()")
        return gate

    def film(self, player: Any, seed: int, **options: Any) -> Iterator[Frame]:
        refuse_options("is for navigation only", **options)
        gate = self.drawable(player.task)

        def picture() -> Frame:
            pixels = np.array(gate.inner.render())
            if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or pixels.dtype.kind not in "iuf":
                raise UserError(
                    f"the task's render() gave {pixels.dtype} {pixels.shape}; "
                    "expected pixels of shape (height, width, 3), from render_mode='rgb_array'"
                )
            scale = 255 if pixels.dtype.kind == "f" and pixels.max() <= 1 else 1
            return (scale * pixels[..., :3]).astype(np.uint8)

        gate.reset(np.random.default_rng([seed, EVALUATION]), 1)
        yield picture()
        for _ in Rollout(gate, 1).play(player.policy):
            yield picture()

    def actor(self, player: Any) -> TaskActor:
        inner = player.task.inner
        return (
            EnvironmentActor(player, inner.spaces)
            if isinstance(inner, Adapter)
            else TaskActor(player)
        )


def _itself(task: Any) -> Any:
    return task


@dataclass
class HandedKind(OutsideKind):
    """A `tinyiborm.Task` is used as it is. An environment is copied for each episode."""

    env: str = field(default="your own task", init=False)
    env_arg: str = field(default="", init=False)

    def __init__(self, task: Any, **options: Any) -> None:
        self.task = task
        super().__init__(HandedKind.env, **options)

    def find_recipe(self, arguments: dict[str, Any]) -> Recipe:
        if isinstance(self.task, type) or not (
            is_task(self.task) or is_environment(type(self.task))
        ):
            raise UserError(
                "task= takes an object with reset, observe, step and keep, a Gymnasium Env "
                f"or a PettingZoo environment, not {self.task!r:.60}"
            )
        if is_task(self.task):
            return Recipe(self.env, partial(_itself, self.task))
        return Recipe(self.env, partial(copied, self.task, attributes(self.task)))

    def close(self, task: Gate) -> None:
        if task.inner is not self.task:  # which stays its owner's to close
            super().close(task)
