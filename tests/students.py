"""The course's modules, and files such as students hand in."""

import inspect
import subprocess
import sys

from conftest import ROOT

EXERCISES = ROOT / "examples" / "exercises"
sys.path += [str(EXERCISES), str(ROOT / "tools")]

import cases  # noqa: E402
import solutions  # noqa: E402

SOLUTIONS = {name: inspect.getsource(getattr(solutions, name)) for name in cases.CASES}
OTHER_ANSWERS = ROOT / "tests" / "other_answers.py"


def edited(name, right, wrong):
    assert right in SOLUTIONS[name]
    return SOLUTIONS[name].replace(right, wrong)


def with_body(name, body):
    return f"def {name}(*arguments):\n    {body}\n"


def hand_in(file, *additions):
    """Writes every solution, and then the additions, which may take the place of some."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join([cases.IMPORTS, *SOLUTIONS.values(), *additions]), "utf-8")
    return file


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)
