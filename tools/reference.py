"""Writes docs/reference from the code. Run `python tools/reference.py` after a change."""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
from metrics_columns import MEANINGS, TEST_MEANINGS

import tinyiborm
from tinyiborm.commands.main import main
from tinyiborm.common.settings import Setting, flag
from tinyiborm.lab.building import build
from tinyiborm.lab.inputs import load_inputs
from tinyiborm.lab.kinds import KINDS
from tinyiborm.lab.plans import Plan
from tinyiborm.methods import METHODS

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
NOTICE = "<!-- tools/reference.py writes this page from the code. Don't edit it by hand. -->\n"

# A method's defaults are listed for each of these tasks that it can learn.
TASKS = {
    "navigation": "navigation",
    "foraging": "foraging-8x8-2p-3f",
    "levers": "levers",
    "CartPole": "CartPole-v1",
    "Pendulum": "Pendulum-v1",
    "tictactoe": "tictactoe",
    "go5": "go5",
}
KIND_TITLES = {"outside": "Gymnasium, PettingZoo and your own tasks"}

COMMANDS_PREFACE = """\
# Commands

`python -m tinyiborm` is the same as `tinyiborm`. Each command has `--help`, and each is also
[a Python function](python.md). A value in square brackets is the default.

`train` and `sweep` also take every [setting](settings.md) of the method and of the task.
"""
PYTHON_PREFACE = """\
# Python functions and classes

`import tinyiborm` gives you all of these names, and `help()` prints the same text.

`sweep`, `reproduce`, and training with `a3c` or `d4pg` start new processes. In a script, call them
under `if __name__ == "__main__":`.
"""
SETTINGS_PREFACE = """\
# Settings

A setting is a flag of `train` and `sweep`, and a keyword in Python: `--learning-rate 0.01` is
`learning_rate=0.01`. To switch a setting off, write for example `--no-hindsight`, or
`hindsight=False`.

A method's defaults depend on the task. The tables below give the defaults for a few tasks, where
"foraging" is `foraging-8x8-2p-3f`. A dash means that the setting is not used by default, or
that the task decides its value. To see the defaults for another task, run
`tinyiborm train --algo NAME --env NAME --help`.
"""
METRICS_PREFACE = """\
# Columns of metrics.csv

Training plays a batch of episodes, which is called a *rollout*, and then adds one row to the run's
`metrics.csv`. A run has only those columns that its method and its task can fill. A cell is empty
if nothing was measured in that rollout. `tinyiborm plot RUN --only COLUMN` draws any column.
"""
TESTS_PREFACE = """\
## Tests during training

Scores in training include exploration. So the policy is also tested, up to twenty times in a run,
on separate episodes. These tests change no weight.
"""


def text(words: str) -> str:
    """Plain words as Markdown on one line, with each flag set as code."""
    parts = " ".join(words.split()).split("`")
    for place in range(0, len(parts), 2):  # The odd parts are code already.
        escaped = re.sub(r"[<*$]", lambda found: f"&#{ord(found[0])};", parts[place])
        parts[place] = re.sub(r"(?<![\w-])--[a-z][\w-]*", r"`\g<0>`", escaped)
    return "`".join(parts)


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    titles = list(header)
    lines = [titles, ["---"] * len(titles), *rows]
    return "".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |\n" for row in lines)


def docstring(doc: str) -> Iterator[str]:
    """The paragraphs of a docstring. A list under "Args:" or "Attributes:" becomes a table."""
    for paragraph in inspect.cleandoc(doc).replace("\b\n", "").split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if title in ("Args", "Attributes"):
            entries = (entry.split(": ", 1) for entry in re.split(r"\n    (?! )", body))
            rows = ([f"`{name.strip()}`", text(about)] for name, about in entries)
            yield table(["argument" if title == "Args" else "attribute", "meaning"], rows)
        elif title in ("Returns", "Raises"):
            yield f"**{title}:** {text(body)}\n"
        else:
            yield text(paragraph) + "\n"


def commands() -> Iterator[str]:
    yield COMMANDS_PREFACE
    for name, command in sorted(main.commands.items()):
        context = click.Context(command)
        usage = " ".join(command.collect_usage_pieces(context))
        yield f"## {name}\n\n```text\ntinyiborm {name} {usage}\n```\n"
        yield from docstring(command.help or "")
        options = [each for each in command.params if isinstance(each, click.Option)]
        records = filter(None, (option.get_help_record(context) for option in options))
        rows = ([f"`{form.replace('|', '/')}`", text(about)] for form, about in records)
        yield table(["option", "meaning"], rows)


def call(name: str, function: Any) -> str:
    """The function's signature, without its annotations."""
    arguments = []
    for each in inspect.signature(function).parameters.values():
        shown = str(each.replace(annotation=each.empty, default=each.empty))
        if each.default is not each.empty:
            shown += "=..." if callable(each.default) else f"={each.default!r}"
        arguments += [shown] * (each.name != "self")
    line = f"{name}({', '.join(arguments)})".replace("'", '"')
    if len(line) <= 100:  # That is how ruff formats code, in Markdown too.
        return line
    return "\n    ".join([f"{name}(", *(f"{argument}," for argument in arguments)]) + "\n)"


def python() -> Iterator[str]:
    yield PYTHON_PREFACE
    for name in sorted(tinyiborm.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(tinyiborm, name)
        yield f"## {name}\n"
        if inspect.isfunction(thing) or issubclass(thing, tuple):
            yield f"```python\n{call(f'tinyiborm.{name}', thing)}\n```\n"
        yield from docstring(thing.__doc__)
        if thing is tinyiborm.Task:
            members = [each for each in vars(thing).items() if not each[0].startswith("_")]
            rows = ([f"`{call(name, method)}`", text(method.__doc__)] for name, method in members)
            yield table(["method", "meaning"], rows)


def allowed(spec: Setting) -> str:
    if spec.type is str:
        return ", ".join(f"`{choice}`" for choice in spec.allowed) or "text"
    if spec.type is bool:
        return "on, off"
    return " to ".join(map(value, spec.allowed)) or "any number"


def value(default: Any) -> str:
    if isinstance(default, bool):
        return "on" if default else "off"
    if default in (None, ""):
        return "–"
    if isinstance(default, str):
        return f"`{default}`"
    return f"{default:,}" if isinstance(default, int) else f"{default:,g}"


def default_settings(algo: str) -> dict[str, dict[str, Any]]:
    """By the title of each task that the method can learn."""
    found = {}
    for title, env in TASKS.items():
        try:
            plan = Plan.make(algo, env=env)
            plan.kind.close(build(plan, load_inputs(plan)).task)
        except tinyiborm.UserError:  # The method can't learn this task.
            continue
        found[title] = plan.settings | dict.fromkeys(plan.config.unused())
    return found


def settings() -> Iterator[str]:
    def row(name: str, spec: Setting, *defaults: Any) -> list[str]:
        return [f"`{flag(name)}`", text(spec.about), allowed(spec), *map(value, defaults)]

    yield SETTINGS_PREFACE
    yield "## Tasks\n\n`--env` names the task. [Your own task](../own-task.md) lists its forms.\n"
    for kind in KINDS:
        if own := {name: spec for name, spec in kind.settings().items() if name != "env"}:
            yield f"### {KIND_TITLES.get(kind.name, kind.name)}\n"
            rows = (row(name, spec, spec.default) for name, spec in own.items())
            yield table(["setting", "meaning", "allowed", "default"], rows)
    yield "## Methods\n"
    for algo, method in METHODS.items():
        yield f"### {algo}\n\n{next(docstring(method.__doc__ or ''))}"
        defaults = default_settings(algo)
        rows = (
            row(name, spec, *(values[name] for values in defaults.values()))
            for name, spec in method.config_type.settings().items()
        )
        yield table(["setting", "meaning", "allowed", *defaults], rows)


def metrics() -> Iterator[str]:
    def listed(meanings: dict[str, str]) -> str:
        return table(["column", "meaning"], ([f"`{k}`", text(v)] for k, v in meanings.items()))

    yield METRICS_PREFACE
    for title, meanings in MEANINGS.items():
        yield f"## {title}\n\n{listed(meanings)}"
    yield f"{TESTS_PREFACE}\n{listed(TEST_MEANINGS)}"


PAGES = {f"{page.__name__}.md": page for page in (commands, python, settings, metrics)}


def made(name: str) -> str:
    return "\n".join([NOTICE, *PAGES[name]()])


if __name__ == "__main__":
    for page_name in PAGES:
        (FOLDER / page_name).write_text(made(page_name), "utf-8", newline="\n")
