"""The first step toward a run: settle its method, its task, and every setting of both."""

from dataclasses import dataclass, field, replace
from typing import Any

from tinyiborm.adapters.kind import HandedKind, OutsideKind
from tinyiborm.common import UserError
from tinyiborm.common.settings import as_typed, checked, flag
from tinyiborm.envs.kind import Kind
from tinyiborm.lab.foreign_code import refuse_foreign_code
from tinyiborm.lab.kinds import TASK_OPTIONS, find_kind
from tinyiborm.lab.own_partners import label
from tinyiborm.lab.runs import CONFIG, PRETRAINED, Run
from tinyiborm.lab.sources import hash_of_state
from tinyiborm.methods import METHODS, find_method
from tinyiborm.methods.base import LENGTHS, Config, Method

POOLS = ("partners", "test_partners")  # the settings that name partners
COMMAND_OPTIONS = {"algo", "out", "resume", "task", "watch", "tell", "jobs", "scheduler", "help"}


@dataclass(frozen=True)
class Plan:
    """The settings of a run. A plan is complete when it is made, and never changes."""

    algo: str
    method_type: type[Method]
    config: Config
    kind: Kind
    # The config holds each pool of partners as text. This holds what the user gave, even code.
    given_pools: dict[str, Any] = field(default_factory=dict)
    task_state: str = ""  # a hash of the user's task object, taken before its first step

    @property
    def settings(self) -> dict[str, Any]:
        return self.kind.values() | self.config.values()

    @property
    def own_task(self) -> bool:
        return self.kind.user_task is not None

    @classmethod
    def make(cls, algo: str | None = None, task: Any = None, **given: Any) -> "Plan":
        """The plan of a new run: the given settings, and the method's defaults for all others."""
        if all(map(given.get, LENGTHS)):
            raise UserError("a run's length is --episodes or --steps, not both")
        chosen, task_state = given, hash_of_state(task)
        if given.get("start_from"):
            source = Run.open(given["start_from"])
            algo = algo or source.algo
            chosen = _inherited(source, task, algo, given) | given
        plan = parse(algo or "iborm", task, chosen)
        values = {name: value for name, value in plan.config.values().items() if name in chosen}
        config = plan.config.suited(plan.kind, values)
        if unused := given.keys() & set(config.unused()):
            raise UnusedSettings(plan.algo, unused)
        pools = {pool: given[pool] for pool in POOLS if pool in given}
        return replace(plan, config=config, given_pools=pools, task_state=task_state)

    @classmethod
    def of(cls, run: Run, task: Any = None) -> "Plan":
        """The plan that a run has recorded. A `task` replaces the recorded task."""
        if run.own_task and task is None:
            raise UserError(f"{run.folder} was trained on a task of your own: pass it as task=")
        dropped = set(TASK_OPTIONS if task is not None and not run.own_task else ())
        if find_kind(run.env) is OutsideKind:
            dropped.discard("agents")  # The replacement task has the same Tuple spaces.
        try:
            for name in named_modules(run.algo, {} if dropped else run.settings):
                refuse_foreign_code(run.shared, name, trust_imported=True)
            config_type = find_method(run.algo).config_type
            dropped -= config_type.settings().keys()
            recorded = run.settings_for(config_type)
            plan = parse(run.algo, task, {k: v for k, v in recorded.items() if k not in dropped})
        except UserError as error:
            raise UserError(f"{run.folder / CONFIG}: {error}") from error
        vars(plan.kind).update(run.task_rules)
        return plan

    @classmethod
    def to_resume(cls, run: Run, algo: str | None, task: Any, /, **given: Any) -> "Plan":
        """The plan of a run that resumes. The user may repeat its settings, but not change them."""
        if run.folder.parent == PRETRAINED:
            name = f"pretrained:{run.folder.name}"
            raise UserError(f"{name} has no replay or optimiser, and can't be resumed")
        if task is not None and not run.own_task:
            raise UserError(f"{run.folder} was not started on a task of your own")
        plan, task_state = cls.of(run, task), hash_of_state(task)
        saved = {"algo": plan.algo} | plan.settings
        pools = {pool: given.pop(pool) for pool in POOLS if pool in given and pool in saved}
        # Some settings can be written in several ways, so they are compared after parsing.
        asked = parse(plan.algo, task, plan.settings | {k: given[k] for k in given if k in saved})
        given = {name: asked.settings.get(name, value) for name, value in given.items()}
        for name, value in ({"algo": algo or plan.algo} | given).items():
            if value != (was := saved.get(name)):
                how = f"no {flag(name)}" if was in (None, "") else as_typed(name, was)
                raise UserError(
                    f"{run.folder} was started with {how}, and --resume can't change that"
                )
        return replace(plan, given_pools=pools, task_state=task_state)


def parse(algo: str, task: Any, settings: dict[str, Any]) -> Plan:
    """Check the settings, and divide them between the method and the task.

    A setting that is left out has its field's default. `task` is the user's task object, or None.
    """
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
    if "agents" not in settings and (task is not None or env != method_type.default_task["env"]):
        values.pop("agents", None)  # A method's default team size is for its default task only.
    values |= {name: label(values[name]) for name in (*POOLS, "start_from") if name in values}
    values |= {"seat": str(values["seat"])} if "seat" in values else {}
    options = {name: values[name] for name in kind_type.settings() if name in values}
    kind = kind_type(**options) if task is None else HandedKind(task, **options)
    config = method_type.config_type(**{name: values[name] for name in own if name in values})
    return Plan(algo, method_type, config, kind)


class UnusedSettings(UserError):
    """Some settings were given that would have no effect."""

    def __init__(self, algo: str, names: set[str]) -> None:
        super().__init__(f"{algo} doesn't use {flag(min(names))} with these settings")
        self.names = names


def named_modules(algo: str, settings: dict[str, Any]) -> list[str]:
    """The names that a run has to import: its method and its task, unless they are built in."""
    env = str(settings.get("env", ""))
    names = [] if algo in METHODS else [algo]
    return [*names, env] if find_kind(env) is OutsideKind else names


def _inherited(run: Run, task: Any, algo: str, given: dict[str, Any]) -> dict[str, Any]:
    """The settings that --start-from takes from the earlier run.

    These are the method's settings, and also the task's options if the new task is the same task or
    belongs to the same built-in kind.
    """
    source = Plan.of(run, task)
    env = given.get("env", source.kind.env)
    same_built_in_kind = find_kind(env) is type(source.kind) and source.kind.name != "outside"
    own = set(find_method(algo).config_type.settings()) - set(run.guessed)
    own -= set(LENGTHS if any(map(given.get, LENGTHS)) else ())
    settings = {name: value for name, value in source.config.values().items() if name in own}
    if env == source.kind.env or same_built_in_kind:
        settings |= source.kind.values()
    return settings
