"""Training flags, made from the fields of the methods' configs."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import Field
from typing import Any

import click

from tinyiborm.experiments.grid import MAX_RUNS
from tinyiborm.methods import METHODS
from tinyiborm.methods.base import flag

Command = Callable[..., Any]


class Several(click.ParamType):
    """Values between commas. Whole numbers may also come as ranges: 0-4."""

    def __init__(self, kind: Any) -> None:
        self.kind = click.types.convert_type(kind)
        self.name = f"{self.kind.name},..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        values: list[Any] = []
        for part in filter(None, (part.strip() for part in value.split(","))):
            if self.kind is click.INT and (span := re.fullmatch(r"(\d{1,18})-(\d{1,18})", part)):
                numbers = range(int(span[1]), int(span[2]) + 1)
                if not 0 < len(numbers) <= MAX_RUNS:
                    self.fail(f"{part} must go upward, and hold at most {MAX_RUNS:,} values")
                values += numbers
            else:
                values.append(self.kind.convert(part, param, ctx))
        return values


def _help(specs: dict[str, Field[Any]]) -> str:
    """What a setting is, then each default with the methods that have it."""
    users = defaultdict(list)
    for algo, spec in specs.items():
        users[spec.default].append(algo)
    defaults = "; ".join(f"{value} for {', '.join(algos)}" for value, algos in users.items())
    first = next(iter(specs.values()))
    choices = f" ({'|'.join(first.metadata['allowed'])})" if first.type is str else ""
    shown = first.default if len(specs) == len(METHODS) and len(users) == 1 else defaults
    return f"{first.metadata['about']}{choices.replace(' ()', '')} [{shown}]"


def training_flags(several: bool = False) -> Callable[[Command], Command]:
    """Each is None unless given, so that presets apply and unused flags are noticed."""
    settings: dict[str, dict[str, Field[Any]]] = defaultdict(dict)
    for algo, method in METHODS.items():
        for name, spec in method.config_type.settings().items():
            settings[name][algo] = spec

    def decorate(command: Command) -> Command:
        for name, specs in reversed(settings.items()):
            kind, names = next(iter(specs.values())).type, [flag(name), name]
            form: dict[str, Any] = {"type": Several(kind) if several else kind}
            if kind is bool:
                form |= {"is_flag": False, "flag_value": "true"} if several else {"is_flag": True}
            if several and name == "seed":
                names.append("--seeds")
            command = click.option(*names, help=_help(specs), **form)(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    source = click.get_current_context().get_parameter_source
    return {k: v for k, v in options.items() if source(k) is not click.core.ParameterSource.DEFAULT}


def navigation_flags(command: Command) -> Command:
    """Which test tasks `eval` and `render` use."""
    for option in (
        click.option("--seed", type=int, help="Chooses the test tasks. [0]"),
        click.option("--distractors", type=int, help="Irrelevant features. [as trained]"),
        click.option("--strangers/--no-strangers", help="Scripted teammates. [as trained]"),
        click.option("--tasks", metavar="FILE", help="A JSON Lines file of tasks to play."),
        click.option("--agents", type=int, help="Team size. [as trained; 3 if scripted]"),
    ):
        command = option(command)
    return command
