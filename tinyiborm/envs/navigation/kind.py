"""Navigation as a kind of task."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, UserError
from tinyiborm.common.files import replacing
from tinyiborm.common.settings import flag, setting
from tinyiborm.envs.kind import DISCRETE, Frame, Kind, Watch, refuse_options
from tinyiborm.envs.navigation import trials
from tinyiborm.envs.navigation.actor import NavigationActor
from tinyiborm.envs.navigation.drawing import draw_frame
from tinyiborm.envs.navigation.layouts import MAX_AGENTS, MIN_AGENTS, random_layouts
from tinyiborm.envs.navigation.presets import A2C, FAST_BY_TEAM
from tinyiborm.envs.navigation.rules import Navigation
from tinyiborm.envs.navigation.scripted import SCRIPTED
from tinyiborm.envs.navigation.strangers import Strangers
from tinyiborm.envs.navigation.task_files import read_layouts
from tinyiborm.envs.navigation.trials import Trial, add_step, new_episodes
from tinyiborm.envs.navigation.views import View

LARGEST_TEAM_LEARNED = 8  # see docs/results.md


@dataclass
class NavigationKind(Kind):
    title = "navigation"

    agents: int = setting(3, "Agents, and targets.", MIN_AGENTS, MAX_AGENTS)
    strangers: bool = setting(False, "One agent learns; the rest walk to hidden targets.")
    behaviour: str = setting(
        "positions", "How a teammate's move is shown.", "positions", "headings"
    )
    distractors: int = setting(0, "Features of a teammate that mislead in the test.", 0, 64)
    badges: int = setting(0, "Random features that a teammate wears for an episode.", 0, 256)

    @staticmethod
    def is_called(name: str) -> bool:
        return name == "navigation"

    def make(
        self, needs: str = DISCRETE, authors_view: bool = False, training: bool = True
    ) -> Navigation:
        self.require(needs, DISCRETE)
        behaviour = "authors" if authors_view and self.behaviour == "positions" else self.behaviour
        view = View(behaviour, self.distractors, self.badges, training)
        return (Strangers if self.strangers else Navigation)(self.agents, view)

    def defaults(self, family: str) -> dict[str, Any]:
        team = min(self.agents, 7)  # 200 steps of replay, and about 25 new transitions an update
        stable = {"replay_size": 200 * team, "update_every": round(25 / team)}
        suited: dict[str, dict[str, Any]] = {
            "q-learning": {"episodes": 10_000} | stable,
            "fast": FAST_BY_TEAM[max(team, 3)],
            "team q-learning": {"learning_rate": 0.001},  # QMIX fails at the usual step size
            "a2c": {"episodes": 10_000} | A2C,
        }
        return suited.get(family, {})

    def caveat(self, family: str) -> str:
        if (
            family not in ("q-learning", "a2c")
            or self.strangers
            or self.agents <= LARGEST_TEAM_LEARNED
        ):
            return ""
        return (
            f"past {LARGEST_TEAM_LEARNED} agents this method seldom learns, if at all. "
            f"--algo iborm-set learns teams of up to {MAX_AGENTS}."
        )

    def trial(
        self,
        player: Any,
        episodes: int | None,
        seed: int,
        tasks: str | Path | None = None,
        **options: Any,
    ) -> Trial:
        """`player` is a trained method or a scripted policy's name. `options` change the task."""
        refuse_options(
            "is for board games only"
            if options.get("opponent")
            else "is not an option of navigation",
            **{name: options[name] for name in options.keys() - self.settings()},
        )
        given = {name: value for name, value in options.items() if value is not None}
        layouts = None if tasks is None else read_layouts(tasks)
        if layouts is not None:
            if episodes is not None:
                raise UserError("--tasks plays every task of the file once: leave out --episodes")
            if (agents := given.setdefault("agents", layouts.shape[2])) != layouts.shape[2]:
                raise UserError(f"--agents is {agents}, but {tasks} has {layouts.shape[2]} agents")
        scripted = isinstance(player, str)
        if not scripted and player.any_team:
            given.setdefault("agents", 7)  # the paper's hardest
        elif not scripted:
            for name in given.keys() - {"strangers"}:  # the others change what a network is shown
                if given[name] != (trained := getattr(self, name)):
                    was = f"{flag(name)} {trained}" if name == "behaviour" else f"{trained} {name}"
                    raise UserError(f"the run was trained for {was}, not {given[name]}")
        test = replace(self, **given)
        if layouts is None:
            rng = np.random.default_rng([seed, EVALUATION])
            layouts = random_layouts(rng, episodes or trials.TEST_TASKS, test.agents)
        task = test.make(authors_view=not scripted and player.authors_view, training=False)
        return Trial(SCRIPTED[player] if scripted else player.policy, task, layouts, seed)

    def score(
        self,
        player: Any,
        episodes: int | None,
        seed: int,
        watch: Watch,
        trace: str | Path | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        trial, tasks = self.trial(player, episodes, seed, **options), options.get("tasks")
        if trace and tasks and Path(trace).resolve() == Path(tasks).resolve():
            raise UserError("--trace would overwrite the task file: choose another name")
        with replacing(Path(trace)) if trace else nullcontext() as file:
            return trial.scores(file, watch)

    @staticmethod
    def describe(name: str, scores: dict[str, Any]) -> str:
        lines = [
            f"{scores['episodes']:,} test tasks with {scores['agents']} agents",
            "success      95% interval  steps over optimal  steps   return  policy",
        ]
        for label, found in [(name, scores), *scores["baselines"].items()]:
            interval = "{:.1%} to {:.1%}".format(*found["success_interval"])
            ratio = f"{found['steps_over_optimal']:.2f}" if found["success_rate"] else "-"
            rest = f"{found['mean_steps']:5.1f}  {found['mean_return']:7.2f}  {label}"
            lines.append(f"{found['success_rate']:7.1%}  {interval:>16}  {ratio:>18}  {rest}")
        return "\n".join(lines)

    def film(
        self, player: Any, seed: int, beliefs: bool = False, **options: Any
    ) -> Iterator[Frame]:
        if beliefs and not hasattr(player, "beliefs"):
            raise UserError("this policy has no classifier: --beliefs is for methods like iborm")
        trial = self.trial(player, None if options.get("tasks") else 1, seed, **options)
        task, rollout = trial.task, trial.start(0, 1)
        (episode,), believed = new_episodes(task), []
        for _, step in rollout.play(trial.policy):
            add_step(episode, task, step, row=0)
            by_number = task.of_learners(task.teammates(task.positions))[0, 0].argsort()
            believed.append(player.beliefs(task)[0, 0, by_number] if beliefs else None)
        if not beliefs:
            yield partial(draw_frame, episode=episode, time=0)
        for time, belief in enumerate(believed, 1):
            yield partial(draw_frame, episode=episode, time=time, belief=belief)

    def actor(self, player: Any) -> NavigationActor:
        return NavigationActor(player)
