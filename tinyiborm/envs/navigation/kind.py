"""Navigation as a kind of task."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, UserError, Watch
from tinyiborm.common.files import replacing
from tinyiborm.common.settings import flag, setting
from tinyiborm.envs.kind import DISCRETE, Frame, Kind, refuse_options
from tinyiborm.envs.navigation.drawing import draw_frame
from tinyiborm.envs.navigation.layouts import MAX_AGENTS, MIN_AGENTS, random_layouts
from tinyiborm.envs.navigation.scripted import SCRIPTED
from tinyiborm.envs.navigation.task import Navigation, Strangers
from tinyiborm.envs.navigation.task_files import read_layouts
from tinyiborm.envs.navigation.translator import NavigationTranslator
from tinyiborm.envs.navigation.trials import Trial, add_step, new_episodes
from tinyiborm.envs.navigation.views import View
from tinyiborm.envs.partners import Partner
from tinyiborm.envs.players import Player


@dataclass
class NavigationKind(Kind):
    name, normalised, scripts, side_by_side = "navigation", False, SCRIPTED, 200
    test_episodes = 2000

    agents: int = setting(3, "Number of agents, and of targets.", MIN_AGENTS, MAX_AGENTS)
    strangers: bool = setting(False, "Only one agent learns. The others walk to hidden targets.")
    behaviour: str = setting(
        "positions", "How a teammate's move is shown.", "positions", "headings"
    )
    distractors: int = setting(
        0, "Features that reveal a teammate's pick, but only in training.", 0, 64
    )
    badges: int = setting(
        0, "Random features of a teammate that stay fixed for an episode.", 0, 256
    )

    def make(self, needs: str = DISCRETE) -> Navigation:
        self.require(needs, DISCRETE)
        view = View(self.behaviour, self.distractors, self.badges, training=True)
        return (Strangers if self.strangers else Navigation)(self.agents, view)

    def test_task(self, player: Player, **changes: Any) -> Navigation:
        """The task to evaluate on, in which distractors carry no information.

        `changes` override this kind's settings.
        """
        if player.any_team:
            changes.setdefault("agents", 7)  # Seven agents are the paper's hardest case.
            if changes.get("behaviour") == "headings":
                raise UserError("iborm-set reads its teammates' positions: leave out --behaviour")
        elif not isinstance(player, Partner):
            # Any other setting would change the network's inputs.
            for name in changes.keys() - {"strangers"}:
                if changes[name] != (trained := getattr(self, name)):
                    was = f"{flag(name)} {trained}" if name == "behaviour" else f"{trained} {name}"
                    raise UserError(f"the run was trained for {was}, not {changes[name]}")
        task = replace(self, **changes).make()
        if player.task.partners and isinstance(task, Strangers):
            raise UserError("--strangers already fills the other seats: leave out --partners")
        task.view = replace(task.view, training=False)
        if player.task.view.behaviour == "authors":
            task.use_authors_view()
        return task

    def trial(
        self,
        player: Player,
        episodes: int | None,
        seed: int,
        tasks: str | Path | None = None,
        **options: Any,
    ) -> Trial:
        """Set up an evaluation on random layouts, or on the layouts in the file `tasks`."""
        others = {name: options[name] for name in options.keys() - self.settings()}
        refuse_options("is not an option of navigation", **others)
        given = {name: value for name, value in options.items() if value is not None}
        layouts = None if tasks is None else read_layouts(tasks)
        if layouts is not None:
            if episodes is not None:
                raise UserError("--tasks plays every task of the file once: leave out --episodes")
            if (agents := given.setdefault("agents", layouts.shape[2])) != layouts.shape[2]:
                raise UserError(f"--agents is {agents}, but {tasks} has {layouts.shape[2]} agents")
        task = self.test_task(player, **given)
        if layouts is None:
            rng = np.random.default_rng([seed, EVALUATION])
            layouts = random_layouts(rng, episodes or self.test_episodes, task.agents)
        return Trial(player, task, layouts, seed)

    def score(
        self,
        player: Player,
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

    def film(
        self, player: Any, seed: int, beliefs: bool = False, **options: Any
    ) -> Iterator[Frame]:
        if beliefs and not hasattr(player, "beliefs"):
            raise UserError("this policy has no classifier: --beliefs is for methods like iborm")
        trial = self.trial(player, None if options.get("tasks") else 1, seed, **options)
        task, rollout = trial.task, trial.start(player, 0, 1)
        (episode,), believed = new_episodes(task, player.task.seating), []
        for _, step in rollout.play(player.policy):
            add_step(episode, task, step, row=0)
            seat = 0 if step.seats is None else step.seats[0]
            by_number = task.of_learners(task.teammates(task.positions))[0, seat].argsort()
            believed.append(player.beliefs(player.task)[0, seat, by_number] if beliefs else None)
        if not beliefs:
            yield partial(draw_frame, episode=episode, time=0)
        for time, belief in enumerate(believed, 1):
            yield partial(draw_frame, episode=episode, time=time, belief=belief)

    def translator(self, player: Player) -> NavigationTranslator:
        agents = None if player.any_team else self.agents
        return NavigationTranslator(self.test_task(player).view, agents)
