"""A plan is all that a run starts from: a method, a task, every setting of both, and partners."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.common.imports import refuse_foreign_code
from tinyiborm.common.settings import checked, flag
from tinyiborm.envs import KINDS, find_kind
from tinyiborm.envs.games.kind import NoTask
from tinyiborm.envs.kind import BOARD_GAME, Kind
from tinyiborm.envs.outside.kind import HandedKind, OutsideKind
from tinyiborm.envs.partners import OwnFunction, Partner, Partnered
from tinyiborm.envs.players import Follower, Socket
from tinyiborm.envs.protocol import random_actions
from tinyiborm.envs.rescaling import Rescaled
from tinyiborm.envs.wrappers import History
from tinyiborm.experiments import migrations
from tinyiborm.experiments.guests import Company, Functions, Guest, as_text, find_guests, met_by
from tinyiborm.experiments.runs import CHECKPOINT, CONFIG, Run, put_state
from tinyiborm.methods import METHODS, find_method
from tinyiborm.methods.base import LENGTHS, Config, Method
from tinyiborm.methods.defaults import RESCALED_FOR

TASK_OPTIONS = {name: spec for kind in KINDS for name, spec in kind.settings().items()}
COMMAND_OPTIONS = {"algo", "out", "resume", "task", "watch", "tell", "jobs", "scheduler", "help"}
POOLS = ("partners", "test_partners")


@dataclass
class Plan:
    algo: str
    method_type: type[Method]
    config: Config
    kind: Kind
    functions: Functions = field(default_factory=dict)
    company: Company | None = None  # `gather` finds this and `start`.
    start: Guest | None = None

    @classmethod
    def exact(cls, algo: str, task: Any, settings: dict[str, Any]) -> "Plan":
        """With these settings, and no defaults but the fields' own. `task` is None or a user's."""
        method_type = find_method(algo)
        own = method_type.config_type.settings()
        if taken := own.keys() & {*TASK_OPTIONS, *COMMAND_OPTIONS}:
            raise UserError(f"{algo} can't have a setting {flag(min(taken))}: that name is taken")
        env = checked("env", settings.get("env", method_type.default_task["env"]), str)
        kind_type = find_kind(env) if task is None else HandedKind
        for name in settings:
            if name not in own and name not in kind_type.settings():
                the_task = env if task is None else HandedKind.env
                subject = the_task if name in TASK_OPTIONS else algo
                raise UserError(f"{subject} doesn't use {flag(name)}")
        functions: Functions = {}
        asked = method_type.default_task | settings
        asked |= {k: as_text(asked[k], functions) for k in (*POOLS, "start_from") if k in asked}
        options = {name: asked[name] for name in kind_type.settings() if name in asked}
        kind = kind_type(**options) if task is None else HandedKind(task, **options)
        config = method_type.config_type(**{name: asked[name] for name in own if name in asked})
        return cls(algo, method_type, config, kind, functions)

    @classmethod
    def make(cls, algo: str | None = None, task: Any = None, **given: Any) -> "Plan":
        """With what was given, and else the method's defaults for the task."""
        if all(map(given.get, LENGTHS)):
            raise UserError("a run's length is --episodes or --steps, not both")
        inherited = {}
        if given.get("start_from"):
            source = Run.open(given["start_from"])
            inherited = _inherited(cls.of(source, task), algo := algo or source.algo, given)
        plan = cls.exact(algo or "iborm", task, inherited | given)
        chosen = {k: v for k, v in plan.config.values().items() if k in inherited | given}
        plan.config = plan.config.suited(plan.kind, chosen)
        for name in given.keys() & set(plan.config.unused()):
            raise UserError(f"{plan.algo} doesn't use {flag(name)} with these settings")
        return plan

    @classmethod
    def of(cls, run: Run, task: Any = None) -> "Plan":
        """Finds the run's method and task by name. A `task` takes the recorded one's place."""
        if run.own_task and task is None:
            raise UserError(f"{run.folder} was trained on a task of your own: pass it as task=")
        dropped = set(TASK_OPTIONS if task is not None and not run.own_task else ())
        around = run.folder.resolve().parent
        swept = (around / "results.csv").exists() and (run.folder / "result.json").exists()
        shared = around if swept or (around / ".lock").exists() else run.folder
        try:
            refuse_foreign_code(shared, "" if run.algo in METHODS else run.algo)
            env = "" if dropped else str(run.settings.get("env", ""))
            refuse_foreign_code(shared, env if find_kind(env) is OutsideKind else "")
            dropped |= migrations.retired(run.format, find_method(run.algo).config_type)
            settings = {name: v for name, v in run.settings.items() if name not in dropped}
            return cls.exact(run.algo, task, settings)
        except UserError as error:
            raise UserError(f"{run.folder / CONFIG}: {error}") from error

    @property
    def settings(self) -> dict[str, Any]:
        return self.kind.values() | self.config.values()

    @property
    def own_task(self) -> bool:
        return isinstance(self.kind, HandedKind)

    def gather(self, folder: Path | None = None) -> Company:
        """Read the other runs that this one needs, unless its `folder` already has them.

        After this, the plan can travel to a worker that has none of their folders.
        """
        if self.company is None:
            company = Company.read(folder) if folder else Company()
            inherited = {}
            if self.config.start_from and not (folder and (folder / CHECKPOINT).exists()):
                self.start = Guest.of_run(self.config.start_from)
                company.met |= met_by(self.start)
                inherited = Company.read(Run.open(self.config.start_from).folder).pools
            for text in filter(None, map(self.settings.get, POOLS)):
                kept = company.pools.get(text) or inherited.get(text)
                company.pools[text] = kept or find_guests(text, self.kind.scripts)
            for guest in company.pools.get(self.settings.get("partners", ""), ()):
                company.met |= guest.marks()
            self.company = company
        return self.company

    def guests(self, test: bool) -> list[Guest]:
        """Who the run trains with, or who it is tested with."""
        training, testing = (self.settings.get(name, "") for name in POOLS)
        return self.gather().pools.get((test and testing) or training, [])

    def partners(self, test: bool) -> list[Partner]:
        return [partner_for(guest, self.kind, self.functions) for guest in self.guests(test)]

    def assemble(self) -> Method:
        """The method inside its wrappers, with its first weights and with no partners."""
        bare = self.kind.make(self.method_type.needs)
        plays_a_game = self.method_type.needs == BOARD_GAME
        task: Any = Socket(NoTask() if plays_a_game else bare)
        socket = task
        if self.kind.rescaled or self.config.is_of(*RESCALED_FOR.get(self.kind.name, ())):
            task = Rescaled(task)
        if length := self.settings.get("history"):
            task = History(task, length)
        method = self.method_type(self.config, bare if plays_a_game else task)
        method.socket, method.handed = socket, task
        return method

    def build(self, fresh: bool = True) -> Method:
        """The method, ready to train. If it isn't `fresh`, a checkpoint is to follow."""
        self.gather()
        method = self.assemble()
        if fresh:
            self.kind.check_new_run(method.socket.bare, method.config)
        if fresh and self.start:
            _take_weights(method, self.start)
        if fresh:
            method.handed.measure(inherits=bool(self.start))
        method.handed.start_learning()
        method.socket.seat(partners := self.partners(test=False))
        testers = self.partners(test=True) if self.settings.get("test_partners") else []
        for partner in partners + testers:  # One step shows whether it can play here.
            rng, trial = np.random.default_rng(0), Partnered(method.socket.bare, [partner])
            trial.reset(rng, 1)
            trial.step(random_actions(trial, trial.observe().own, rng))
        return method

    def close(self, method: Method) -> None:
        self.kind.close(method.socket.bare)


def _inherited(source: Plan, algo: str, given: dict[str, Any]) -> dict[str, Any]:
    """What --start-from takes over: the method's settings, and the options of a like task."""
    env = given.get("env", source.kind.env)
    same_task = env == source.kind.env or find_kind(env) is type(source.kind) is not OutsideKind
    own = set(find_method(algo).config_type.settings())
    own -= set(LENGTHS if any(map(given.get, LENGTHS)) else ())
    settings = {name: value for name, value in source.config.values().items() if name in own}
    return settings | (source.kind.values() if same_task else {})


def _take_weights(method: Method, start: Guest) -> None:
    """All that the run has learned. Progress, the replay and the optimiser start anew."""
    learned = {name: array for name, array in start.weights.items() if "/" in name}
    try:
        if missing := {f"params/{name}" for name in method.params} - learned.keys():
            raise ValueError(f"it has no {min(missing)}")
        put_state(method, {name: array.copy() for name, array in learned.items()}, whole=False)
    except ValueError as error:
        raise UserError(f"--start-from {start.name} doesn't fit this run: {error}") from error


def player_for(guest: Guest, kind: Kind) -> tuple[Plan, Method]:
    """A guest's trained method, for playing this kind's task."""
    assert guest.run
    plan = Plan.of(guest.run, kind.task if isinstance(kind, HandedKind) else None)
    if plan.kind.env != kind.env:
        raise UserError(f"it was trained on {plan.kind.env}, not on {kind.env}")
    put_state(method := plan.assemble(), guest.weights, whole=False)
    return plan, method


def partner_for(guest: Guest, kind: Kind, functions: Functions) -> Partner:
    if guest.name in functions:
        return OwnFunction(guest.name, functions[guest.name])
    try:
        if guest.run:
            plan, method = player_for(guest, kind)
            follower = Follower(guest.name, method, plan.kind.test_task(method))
            plan.close(method)
            return follower
        if guest.name not in kind.scripts:
            raise UserError("a run folder holds no code, so pass this function in --partners again")
        return Partner(guest.name, kind.scripts[guest.name])
    except ValueError as error:
        raise UserError(f"the partner {guest.name} can't play here: {error}") from error
