"""Checks the answers in exercises.py, says what is wrong with each, and gives a mark."""

import argparse
import ast
import contextlib
import io
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from attempts import Answers
from cases import ANY_SHAPE, CASES, DIFFERENTIATED, NEEDS_ARRAYS, STAND_INS

ANSWERS = Path(__file__).with_name("exercises.py")
CORRECT = "correct"


def close(got: Any, want: Any) -> bool:
    return np.allclose(got, want, rtol=1e-5, atol=1e-6, equal_nan=True)


def shown(value: Any) -> str:
    text = np.array2string(np.asarray(value), precision=4, separator=", ", threshold=12)
    return " ".join(text.split())


def paired(result: Any, expected: Any) -> list[tuple[str, Any, Any]]:
    """For each expected array: a message's words for it, what was given or None, and the array."""
    if isinstance(expected, dict):
        given = result if isinstance(result, dict) else {}
        return [(f'a "{key}" of ', given.get(key), want) for key, want in expected.items()]
    if isinstance(expected, tuple):
        count = len(expected)
        given = result if isinstance(result, list) and len(result) == count else [None] * count
        return [(f"as result {n + 1} of {count} ", given[n], expected[n]) for n in range(count)]
    return [("", result, expected)]


def difference(name: str, result: Any, expected: Any) -> str | None:
    for words, given, want in paired(result, expected):
        if given is None:
            return f"didn't give {words}{shown(want)}"
        if isinstance(given, list) and name in NEEDS_ARRAYS:
            return f"gave {words}a list or a tuple, where training needs an array"
        try:
            got = np.array(given, float)
        except (TypeError, ValueError):
            return f"gave {words}something that isn't a number or an array of numbers"
        if name in ANY_SHAPE:
            got, want = np.ravel(got), np.ravel(want)
        if got.shape != np.shape(want):
            return f"gave {words}shape {got.shape}, not {np.shape(want)}"
        if not close(got, want):
            return f"gave {words}{shown(got)}, not {shown(want)}"
    return None


def wrong_value(name: str, case: dict, result: Any) -> str | None:
    found = difference(name, result, case["expected"])
    if not found:
        return None
    causes = (why for why, wrong in case["mistakes"].items() if not difference(name, result, wrong))
    given = [
        "..." if isinstance(value, dict) or np.size(value) > 9 else shown(value)
        for value in case["arguments"]
    ]
    message = f"{name}({', '.join(given)}) {found}"
    return ": ".join(filter(None, [message, next(causes, case["hint"])]))


def hidden_flaw(case: dict, report: dict) -> str | None:
    """What would spoil training, though the value is right."""
    if report["changed"]:
        return "it changes its arguments, as `x += ...` and `x[i] = ...` do: work on a copy"
    if "cure" in report:
        return f"the value is right, but autograd can't follow it: {report['cure']}"
    if not close(report["slopes"], case["slopes"]):
        return "the value is right, but its gradient isn't: use anp's functions all the way through"
    return None


def verdict(name: str, cases: list[dict], answers: Answers) -> str:
    flaw = None  # It is told only once every value has proved right.
    for case in cases:
        report = answers.attempt(name, case["arguments"], DIFFERENTIATED.get(name, []))
        if problem := report.get("problem") or wrong_value(name, case, report["result"]):
            return problem
        flaw = flaw or hidden_flaw(case, report)
    return flaw or CORRECT


def judge(file: Path, answers: Answers, cases: dict) -> tuple[dict[str, str], str | None]:
    """A verdict on each exercise, and the first fault that lies outside the answers."""
    try:
        statements = ast.parse(file.read_bytes(), file.name).body
    except (OSError, SyntaxError, ValueError) as error:
        return {}, f"{file.name} can't be read as Python in UTF-8: {error}"
    faults = []
    for statement in statements:
        if problem := answers.run(statement).get("problem"):
            faults.append(f"line {statement.lineno} of {file.name} was left out: it {problem}")
    verdicts = {}
    for name in cases:
        found = verdicts[name] = verdict(name, cases[name], answers)
        if found != CORRECT:
            culprit = found.removeprefix("waits for ") if found.startswith("waits") else name
            answers.replace(name, STAND_INS.get(name), culprit)
    return verdicts, next(iter(faults), None)


def mark(names: Sequence[str] = (), file: Path = ANSWERS, answers: Answers | None = None) -> dict:
    """The verdict on each of these exercises, or on all, and how many are correct."""
    if unknown := set(names) - set(CASES):
        sys.exit(f"no exercise is called {unknown.pop()}: choose from {', '.join(CASES)}")
    names = list(dict.fromkeys(names or CASES))
    # An answer's own prints go to standard error, and so stay out of the JSON.
    with contextlib.redirect_stdout(sys.stderr), np.errstate(all="ignore"):
        verdicts, error = judge(file, answers or Answers(str(file)), CASES)
    chosen = {name: verdicts[name] for name in names if name in verdicts}
    correct = list(chosen.values()).count(CORRECT)
    return {"mark": correct, "out_of": len(names), "exercises": chosen, "error": error}


def as_text(result: dict) -> str:
    lines = [result["error"]] if result["error"] else []
    lines += [f"{name}: {found}" for name, found in result["exercises"].items()]
    return "\n".join([*lines, f"mark: {result['mark']} of {result['out_of']}"])


def report(*names: str) -> None:
    """Prints the verdicts in a notebook. A new process keeps what the lesson imported out of it."""
    command = [sys.executable, __file__, *names]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    print(done.stderr + done.stdout, end="")


def require(*names: str) -> SimpleNamespace:
    """The very functions that passed. It stops the program unless all these exercises did."""
    answers = Answers(str(ANSWERS))
    result = mark(names, ANSWERS, answers)
    if unsolved := [name for name in names if result["exercises"].get(name) != CORRECT]:
        sys.exit(f"First solve {', '.join(unsolved)}. check.py says what is wrong with each.")
    return SimpleNamespace(**{name: answers.names[name] for name in names})


if __name__ == "__main__":
    for stream in sys.stdout, sys.stderr:  # Windows' own encoding for a file or a pipe has no γ.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="exercises to check, or a .py file of answers")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    options = parser.parse_args()
    files = [Path(word) for word in options.words if word.endswith(".py")] or [ANSWERS]
    if len(files) > 1 or not files[0].is_file():
        parser.error(f"give one file that exists, and not {', '.join(map(str, files))}")
    result = mark([word for word in options.words if not word.endswith(".py")], files[0])
    print(json.dumps(result) if options.json else as_text(result))
    sys.exit(result["mark"] < result["out_of"])
