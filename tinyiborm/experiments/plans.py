"""A plan is all that a run starts from: a method, a task, and every setting of both."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from tinyiborm.common import UserError
from tinyiborm.common.settings import checked, flag
from tinyiborm.envs import KINDS, find_kind
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.outside.gate import Gate
from tinyiborm.envs.outside.kind import HandedKind
from tinyiborm.methods import find_method
from tinyiborm.methods.base import Config, Method

TASK_OPTIONS = {name: spec for kind in KINDS for name, spec in kind.settings().items()}
COMMAND_OPTIONS = {"algo", "out", "resume", "task", "watch", "tell", "jobs", "scheduler", "help"}


def _declared_by_user(config_type: type[Config]) -> set[str]:
    """A default that a user wrote in a config of their own outranks the task's."""
    theirs = (base for base in config_type.__mro__ if not base.__module__.startswith("tinyiborm."))
    return {name for base in theirs for name in getattr(base, "__annotations__", ())}


@dataclass
class Plan:
    algo: str
    method_type: type[Method]
    config: Config
    kind: Kind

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
                subject = (
                    (env if task is None else HandedKind.env) if name in TASK_OPTIONS else algo
                )
                raise UserError(f"{subject} doesn't use {flag(name)}")
        asked = method_type.default_task | settings
        options = {name: asked[name] for name in kind_type.settings() if name in asked}
        kind = kind_type(**options) if task is None else HandedKind(task, **options)
        config = method_type.config_type(**{name: asked[name] for name in own if name in asked})
        return cls(algo, method_type, config, kind)

    @classmethod
    def make(cls, algo: str = "iborm", task: Any = None, **given: Any) -> "Plan":
        """The method's defaults, then those that suit the task, then what was given."""
        return cls.exact(algo, task, given).suited(given)

    def suited(self, given: Iterable[str]) -> "Plan":
        """With the task's defaults for every setting but those named in `given`."""
        chosen = {*given, *_declared_by_user(type(self.config))}
        open_to_task = self.config.settings().keys() - chosen
        suited = {k: v for k, v in self.config.defaults(self.kind).items() if k in open_to_task}
        config = replace(self.config, **suited)
        for name in set(given) & set(config.unused()):
            raise UserError(f"{self.algo} doesn't use {flag(name)} with these settings")
        return replace(self, config=config)

    @property
    def settings(self) -> dict[str, Any]:
        return self.kind.values() | self.config.values()

    @property
    def own_task(self) -> bool:
        return isinstance(self.kind, HandedKind)

    def build(self, fresh: bool = True) -> Method:
        """The untrained method on its task. If it isn't `fresh`, a checkpoint is to follow."""
        task = self.kind.make(self.method_type.needs, self.method_type.authors_view)
        if fresh and isinstance(task, Gate):
            self.kind.check_new_run(task, self.config)  # type: ignore[attr-defined]
            task.measure_scales()
        return self.method_type(self.config, task)
