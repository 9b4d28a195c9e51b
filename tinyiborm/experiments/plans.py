"""A plan is all that a run starts from: a method, a task, every setting of both, and partners."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tinyiborm.common import UserError
from tinyiborm.common.foreign_code import refuse_foreign_code
from tinyiborm.common.settings import checked, flag
from tinyiborm.common.sources import Hashes, hash_of_state
from tinyiborm.envs import KINDS, find_kind
from tinyiborm.envs.games.kind import NoTask
from tinyiborm.envs.kind import BOARD_GAME, Kind
from tinyiborm.envs.normalisation import Normalised
from tinyiborm.envs.outside.kind import HandedKind, OutsideKind
from tinyiborm.envs.partners import Partner, Seating
from tinyiborm.envs.returns import random_play
from tinyiborm.envs.wrappers import History
from tinyiborm.experiments import migrations
from tinyiborm.experiments.partners import (
    NoSuchPartner,
    RunPartner,
    find_partners,
    joined,
    label,
    names_code,
)
from tinyiborm.experiments.pools import POOLS, Met, Pools, can_replace, kept_pools, met_by
from tinyiborm.experiments.runs import CHECKPOINT, CONFIG, Run, put_state
from tinyiborm.methods import METHODS, find_method
from tinyiborm.methods.base import LENGTHS, Config, Method
from tinyiborm.methods.defaults import NORMALISED_FOR

TASK_OPTIONS = {name: spec for kind in KINDS for name, spec in kind.settings().items()}
COMMAND_OPTIONS = {"algo", "out", "resume", "task", "watch", "tell", "jobs", "scheduler", "help"}
# Each partner costs a call at every step. So a round of training draws this many from a large pool.
PARTNERS_AT_ONCE = 8


@dataclass
class Plan:
    algo: str
    method_type: type[Method]
    config: Config
    kind: Kind
    asked: dict[str, Any] = field(default_factory=dict)  # each pool, as the user named it
    pools: Pools | None = None  # `gather` finds this and the next two.
    start: RunPartner | None = None
    met: Met = field(default_factory=dict)
    task_state: str = ""  # a hash of the user's task object, from before its first step
    made_from: Hashes | None = None  # A sweep fills this in for its workers: see provenance.py.
    notes: list[str] = field(default_factory=list)  # what a user is told as training starts

    @classmethod
    def exact(cls, algo: str, task: Any, settings: dict[str, Any]) -> "Plan":
        """With these settings, and no defaults but the fields' own. `task` is None or a user's."""
        method_type = find_method(algo)
        own = method_type.config_type.settings()
        env = checked("env", settings.get("env", method_type.default_task["env"]), str)
        kind_type = find_kind(env) if task is None else HandedKind
        if taken := own.keys() & {*kind_type.settings(), *COMMAND_OPTIONS}:
            raise UserError(f"{algo} can't have a setting {flag(min(taken))}: that name is taken")
        for name in settings:
            if name not in own and name not in kind_type.settings():
                the_task = env if task is None else HandedKind.env
                subject = the_task if name in TASK_OPTIONS else algo
                raise UserError(f"{subject} doesn't use {flag(name)}")
        values = method_type.default_task | settings
        if "agents" not in settings and (
            task is not None or env != method_type.default_task["env"]
        ):
            values.pop("agents", None)  # A method's usual team size says nothing of another task.
        values |= {name: label(values[name]) for name in (*POOLS, "start_from") if name in values}
        values |= {"seat": str(values["seat"])} if "seat" in values else {}
        options = {name: values[name] for name in kind_type.settings() if name in values}
        kind = kind_type(**options) if task is None else HandedKind(task, **options)
        config = method_type.config_type(**{name: values[name] for name in own if name in values})
        return cls(algo, method_type, config, kind)

    @classmethod
    def make(cls, algo: str | None = None, task: Any = None, **given: Any) -> "Plan":
        """With what was given, and else the method's defaults for the task."""
        if all(map(given.get, LENGTHS)):
            raise UserError("a run's length is --episodes or --steps, not both")
        inherited, task_state = {}, hash_of_state(task)
        if given.get("start_from"):
            source = Run.open(given["start_from"])
            algo = algo or source.algo
            inherited = _inherited(cls.of(source, task), algo, given)
            for name in migrations.guessed(source):
                inherited.pop(name, None)
        plan = cls.exact(algo or "iborm", task, inherited | given)
        chosen = {k: v for k, v in plan.config.values().items() if k in inherited | given}
        plan.config = plan.config.suited(plan.kind, chosen)
        plan.asked = {pool: given[pool] for pool in POOLS if pool in given}
        plan.task_state = task_state
        if unused := given.keys() & set(plan.config.unused()):
            raise UnusedSettings(plan.algo, unused)
        return plan

    @classmethod
    def of(cls, run: Run, task: Any = None) -> "Plan":
        """Finds the run's method and task by name. A `task` takes the recorded one's place."""
        if run.own_task and task is None:
            raise UserError(f"{run.folder} was trained on a task of your own: pass it as task=")
        dropped = set(TASK_OPTIONS if task is not None and not run.own_task else ())
        if find_kind(str(run.settings.get("env", "navigation"))) is OutsideKind:
            dropped.discard("agents")  # The task that takes its place has the same Tuple spaces.
        try:
            for name in named_modules(run.algo, {} if dropped else run.settings):
                refuse_foreign_code(run.shared, name, trust_imported=True)
            config_type = find_method(run.algo).config_type
            dropped -= config_type.settings().keys()
            dropped |= migrations.retired(run.format, config_type)
            settings = {name: v for name, v in run.settings.items() if name not in dropped}
            plan = cls.exact(run.algo, task, migrations.added(run.format, config_type) | settings)
            if isinstance(plan.kind, OutsideKind):
                plan.kind.as_format_4 = run.format < 5
            return plan
        except UserError as error:
            raise UserError(f"{run.folder / CONFIG}: {error}") from error

    @property
    def settings(self) -> dict[str, Any]:
        return self.kind.values() | self.config.values()

    @property
    def own_task(self) -> bool:
        return self.kind.handed is not None

    def gather(self, run: Run | None = None) -> Pools:
        """Find the partners and the run to start from. The plan can then travel to any worker.

        If it goes on with a `run`, the copies there stand in for partners whose folders have gone.
        """
        if self.pools is not None:
            return self.pools
        kept: Pools = kept_pools(run, self.kind.scripts) if run else {}
        if self.config.start_from and not (run and (run.folder / CHECKPOINT).exists()):
            self.start = RunPartner.open(self.config.start_from)
            self.met |= met_by(self.start.run, self.start.identity)
            kept = kept or kept_pools(self.start.run, self.kind.scripts)
        pools = {pool: kept.get(pool, []) for pool in POOLS if pool in self.settings}
        for pool, sources in self.asked.items():
            try:
                pools[pool] = find_partners(sources, self.kind.scripts)
            except NoSuchPartner:
                if not run or run.settings.get(pool) != label(sources):
                    raise
            if run and not can_replace(pools[pool], kept[pool]):
                raise UserError(
                    f"{label(sources) or 'none'} is not the {flag(pool)} that {run.folder} has, or "
                    "has changed since. Leave that flag out to resume, or choose another --out"
                )
        self.met |= {partner.identity: partner.version for partner in pools.get("partners", ())}
        self.pools = pools
        return pools

    def partners(self, test: bool) -> list[Partner]:
        """New copies of those whom the run trains with, or is tested with."""
        pools = self.gather()
        chosen = (test and pools.get("test_partners")) or pools.get("partners", [])
        return [joined(partner, self.kind) for partner in chosen]

    def refuse_unopenable(self, folder: Path) -> None:
        """A run is made only where `eval` would load all the code that it names."""
        names = [(name, False) for name in named_modules(self.algo, self.kind.values())]
        for partner in (each for pool in self.gather().values() for each in pool):
            if isinstance(partner, RunPartner):
                names += [
                    (name, False) for name in named_modules(partner.run.algo, partner.run.settings)
                ]
            elif names_code(partner.name):
                names.append((partner.name, True))
        for name, is_partner in names:
            try:
                refuse_foreign_code(folder, name, is_partner)
            except UserError as error:
                raise UserError(f"a run in {folder} could not be opened again: {error}") from error

    def assemble(self) -> Method:
        """The method inside its wrappers, with its first weights and with no partners."""
        bare = self.kind.make_for_run(self.method_type.needs, self.config.seed)
        plays_a_game = self.method_type.needs == BOARD_GAME
        seating = Seating(NoTask() if plays_a_game else bare)
        seating.seat = self.settings.get("seat", "")
        task: Any = seating
        if self.kind.normalised or self.config.is_of(*NORMALISED_FOR.get(self.kind.name, ())):
            task = Normalised(task, self.settings.get("gamma", 0.0))
        if length := self.settings.get("history"):
            task = History(task, length)
        method = self.method_type(self.config, bare if plays_a_game else task)
        method.seating, method.handed = seating, task
        return method

    def build(self, fresh: bool = True) -> Method:
        """The method, ready to train. If it isn't `fresh`, a checkpoint is to follow."""
        pools, method = self.gather(), self.assemble()
        if fresh:
            self.kind.check_new_run(method.seating.bare, method.config)
            if self.start:
                _take_weights(method, self.start)
            method.handed.measure(inherits=bool(self.start))
        partners = self.partners(test=False)
        testers = self.partners(test=True) if pools.get("test_partners") else []
        if method.seating.seat and not partners + testers:
            raise UserError("--seat is the learner's place among partners: add --partners")
        for partner in partners + testers:
            _try_out(partner, method.seating)
        method.seating.partners, method.seating.most_at_once = partners, PARTNERS_AT_ONCE
        method.handed.start_learning()
        return method

    def close(self, method: Method) -> None:
        self.kind.close(method.seating.bare)


class UnusedSettings(UserError):
    """Some settings were given that would have no effect."""

    def __init__(self, algo: str, names: set[str]) -> None:
        super().__init__(f"{algo} doesn't use {flag(min(names))} with these settings")
        self.names = names


def named_modules(algo: str, settings: dict[str, Any]) -> list[str]:
    """The names in a run's config that would be imported."""
    env = str(settings.get("env", ""))
    return [algo] * (algo not in METHODS) + [env] * (find_kind(env) is OutsideKind)


def _inherited(source: Plan, algo: str, given: dict[str, Any]) -> dict[str, Any]:
    """What --start-from takes over: the method's settings, and the options of a like task."""
    env = given.get("env", source.kind.env)
    same_built_in_kind = find_kind(env) is type(source.kind) and source.kind.name != "outside"
    own = set(find_method(algo).config_type.settings())
    own -= set(LENGTHS if any(map(given.get, LENGTHS)) else ())
    settings = {name: value for name, value in source.config.values().items() if name in own}
    if env == source.kind.env or same_built_in_kind:
        settings |= source.kind.values()
    return settings


def _take_weights(method: Method, start: RunPartner) -> None:
    """All that the run has learned. Progress, the replay and the optimiser start anew."""
    learned = {name: array for name, array in start.weights.items() if "/" in name}
    try:
        if missing := {f"params/{name}" for name in method.params} - learned.keys():
            raise ValueError(f"it has no {min(missing)}")
        put_state(method, {name: array.copy() for name, array in learned.items()}, whole=False)
    except ValueError as error:
        raise UserError(f"--start-from {start.name} doesn't fit this run: {error}") from error


def _try_out(partner: Partner, seating: Seating) -> None:
    """One step shows whether it can play here. It takes more to show that it obeys a mask."""
    seating.partners = [partner]
    list(random_play(seating, seed=0, budget=200 if seating.masked else 1))
