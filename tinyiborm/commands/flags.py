"""Training flags, made from the settings of the methods and the options of the tasks."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import click

from tinyiborm.adapters.factories import FORMS
from tinyiborm.common import UserError
from tinyiborm.common.settings import Setting, flag
from tinyiborm.lab.kinds import TASK_OPTIONS
from tinyiborm.lab.plans import POOLS, Plan, parse
from tinyiborm.lab.runs import Run
from tinyiborm.lab.sweeps.grid import MAX_RUNS
from tinyiborm.methods import METHODS, find_method

RUN_FLAGS = ("seed", "episodes", "steps", "test_episodes", "start_from")
COMMON_FLAGS = (*POOLS, "seat", "history", "team_reward", "preset", "learning_rate")

SEAT = click.option("--seat", metavar="NAME", help="The agent that the policy plays. [as trained]")
VIEW = click.option("--view", metavar="V", help="The view for your own partner. [the run's view]")


class Several(click.ParamType):
    """A list of values, separated by commas. Whole numbers may also be given as a range: 0-4."""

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


def _options(name: str, spec: Setting, several: bool) -> list[click.Option]:
    """The click options for one setting. If `several` is true, the flag takes a list of values."""
    about = f"{FORMS}." if name == "env" else spec.about
    default = "" if spec.default in (None, "") else f" [{spec.default}]"
    form: dict[str, Any] = {"help": about + default, "type": spec.type}
    names, negative = [flag(name), name], flag(f"no_{name}")
    if spec.type is str and spec.allowed:
        form["metavar"] = "|".join(spec.allowed)
    if name == "env_arg":
        return [click.Option(names, multiple=True, metavar="NAME=VALUE", help=about)]
    if several:
        form["type"] = Several(spec.type)
        if spec.type is bool:
            off = click.Option([negative, f"no_{name}"], is_flag=True, hidden=True)
            return [click.Option(names, is_flag=False, flag_value="true", **form), off]
        return [click.Option(names + ["--seeds"] * (name == "seed"), **form)]
    if spec.type is bool:
        return [click.Option([f"{flag(name)}/{negative}", name], help=form["help"])]
    return [click.Option(names, **form)]


def _typed_value(args: list[str], option: str) -> str | None:
    """The last value that was typed for an option, or None.

    Click can't parse the command line yet, because the set of flags depends on these values.
    """
    words = [part for arg in args for part in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
    places = [place for place, word in enumerate(words[:-1]) if word == option]
    return words[places[-1] + 1] if places else None


def _default_plan(algo: str, env: str) -> Plan:
    """The plan whose settings --help shows as the defaults."""
    task = {"env": env} if env else {}
    with suppress(UserError):  # The task may need an --env-arg, or may not suit this method.
        return Plan.make(algo, **task)
    return parse(algo, None, task)


class TrainingCommand(click.Command):
    """Takes the flags of every built-in method and task, and of a user's method named by --algo."""

    several = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = [algo.strip() for algo in (_typed_value(args, "--algo") or "").split(",")]
        methods = {algo: find_method(algo) for algo in named if algo}
        if source := _typed_value(args, "--out" if "--resume" in args else "--start-from"):
            with suppress(UserError):  # If the run can't be opened, `train` reports that later.
                plan = Plan.of(Run.open(source))
                methods[plan.algo] = plan.method_type
        env = (_typed_value(args, "--env") or "").partition(",")[0]
        ctx.meta["methods"], ctx.meta["env"] = methods, env
        settings = dict(TASK_OPTIONS)
        for method in [*reversed(METHODS.values()), *methods.values()]:
            settings |= method.config_type.settings()
        ctx.meta["flags"] = {
            name: _options(name, spec, self.several)
            for name, spec in settings.items()
            if name not in (own.name for own in self.params)
        }
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        flags = ctx.meta.get("flags", {}).values()
        return super().get_params(ctx) + [option for options in flags for option in options]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List only the flags of the chosen method and task, with their defaults on that task."""

        def flags(settings: dict[str, Setting], names: Iterable[str], values: Any) -> list[Any]:
            specs = {name: settings[name]._replace(default=values.get(name)) for name in names}
            options = (o for name in specs for o in _options(name, specs[name], self.several))
            return [record for option in options if (record := option.get_help_record(ctx))]

        named, env = ctx.meta["methods"], ctx.meta["env"]
        plans = [_default_plan(algo, env) for algo in named or ["iborm"]]
        own, kind, values = plans[0].config.settings(), plans[0].kind, plans[0].settings
        run = [option.get_help_record(ctx) for option in self.params]
        sections = {
            "The run": run + flags(own, (name for name in RUN_FLAGS if name in own), values),
            "The task (--env NAME --help lists another task's options)": flags(
                kind.settings(), kind.settings(), values
            ),
        }
        for plan in plans if named else ():
            names = [name for name in plan.config.settings() if name not in RUN_FLAGS]
            sections[f"Settings of {plan.algo}"] = flags(
                plan.config.settings(), names, plan.settings
            )
        if not named:
            sections["Common settings"] = flags(own, COMMON_FLAGS, values)
            sections["Methods (--algo NAME --help lists a method's own flags)"] = [
                (algo, (method.__doc__ or "").partition("\n")[0])
                for algo, method in METHODS.items()
            ]
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Only the options that the user typed.

    The other settings can then take the task's defaults, and a flag with no effect can be refused.
    """
    source = click.get_current_context().get_parameter_source
    return {k: v for k, v in options.items() if source(k) is not click.core.ParameterSource.DEFAULT}


def test_flags(command: Any) -> Any:
    """Add the flags that choose the episodes and the partners of `eval` and `render`."""
    for option in (
        click.option("--badges", type=int, help="Random features per teammate. [as trained]"),
        click.option("--distractors", type=int, help="Number of misleading features. [as trained]"),
        click.option(
            "--behaviour",
            metavar="positions|headings",
            help="How a teammate's move is shown. [as trained]",
        ),
        click.option("--strangers/--no-strangers", help="Use scripted teammates. [as trained]"),
        click.option("--tasks", metavar="FILE", help="A JSON file of navigation tasks to play."),
        click.option("--agents", type=int, help="Team size. [as trained; 3 if scripted]"),
        click.option("--env", metavar="NAME", help="The task that a script plays. [navigation]"),
        click.option("--partners", metavar="A+B", help="Play with these partners. [as trained]"),
        SEAT,
        VIEW,
        click.option("--seed", type=int, help="Chooses the test episodes. [0]"),
    ):
        command = option(command)
    return command
