"""Builds a method on a kind of task, inside the wrappers that the method's settings ask for."""

from typing import Any

from tinyiborm.common import UserError
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.normalisation import Normalised
from tinyiborm.envs.partners import Seating
from tinyiborm.envs.wrappers import History
from tinyiborm.methods.base import Config, Method
from tinyiborm.methods.defaults import NORMALISED_FOR


def assemble(method_type: type[Method], config: Config, kind: Kind) -> Method:
    """Build the method with its initial weights, on a new task that has no partners yet."""
    settings = config.values()
    task: Any = kind.make_for_run(method_type.needs, config.seed)
    task = Seating(task, seat=settings.get("seat", ""))
    if kind.normalised or config.is_of(*NORMALISED_FOR.get(kind.name, ())):
        task = Normalised(task, settings.get("gamma", 0.0))
    if length := settings.get("history"):
        task = History(task, length)
    method = method_type(config, task)
    if not hasattr(method.task, "seating"):
        raise UserError(
            f"{method_type.__name__} must keep the task that it is given as self.task. "
            "To change that task, wrap it in a subclass of tinyiborm.envs.wrappers.Wrapper"
        )
    return method
