"""Checks the answers in exercises.py, says what is wrong with each, and gives a mark."""

import argparse
import contextlib
import json
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.misc import flatten
from cases import CASES, DIFFERENTIATED, STAND_INS

ANSWERS = Path(__file__).with_name("exercises.py")
CORRECT = "correct"


class Waiting(BaseException):
    """An answer has called a faulty one, and so can't be judged. No `except Exception` stops it."""


def parts(result: Any) -> dict[str, Any]:
    """An answer's arrays, each under the words that a message has for it."""
    if isinstance(result, dict):
        return {f'a "{key}" of ': value for key, value in result.items()}
    if isinstance(result, tuple):
        return {f"as result {n} of {len(result)} ": value for n, value in enumerate(result, 1)}
    return {"": result}


def shown(value: Any) -> str:
    return " ".join(np.array2string(np.asarray(value), precision=4, separator=", ").split())


def difference(result: Any, expected: Any) -> str | None:
    if isinstance(expected, tuple) and isinstance(result, list):
        result = tuple(result)
    for words, want in parts(expected).items():
        got = parts(result).get(words)
        if got is None:
            return f"didn't give {words}{shown(want)}"
        if np.shape(got) != np.shape(want):
            return f"gave {words}shape {np.shape(got)}, not {np.shape(want)}"
        if not np.allclose(np.array(got, float), want, rtol=1e-5, atol=1e-7, equal_nan=True):
            return f"gave {words}{shown(got)}, not {shown(want)}"
    return None


def gradient_problem(answer: Callable, arguments: tuple, by: int) -> str | None:
    """Compares autograd's gradient with the slope that a small nudge shows."""
    start, unflatten = flatten(arguments[by])

    def total(flat: np.ndarray) -> float:
        result = answer(*arguments[:by], unflatten(flat), *arguments[by + 1 :])
        results = result if isinstance(result, list) else parts(result).values()
        if any(getattr(part, "dtype", None) == np.dtype(object) for part in results):
            raise TypeError("NumPy took autograd's array apart, which is far too slow to train by")
        return sum(anp.sum(part) for part in results)

    nudge = 1e-6 * np.random.default_rng(0).normal(size=start.shape)
    slope = (total(start + nudge) - total(start - nudge)) / 2
    cure = "use anp's functions, not np's"
    try:
        if np.isclose(grad(total)(start) @ nudge, slope, rtol=1e-4, atol=1e-11):
            return None
    except Exception as error:  # Plain NumPy fails in many ways on autograd's arrays.
        failed_line = traceback.extract_tb(error.__traceback__)[-1].line or ""
        if re.search(r"\]\s*[-+*/]?=(?!=)", failed_line):
            cure = "never assign into an array, as `x[x < 0] = 0` does, but build a new one"
    return f"the value is right, but autograd can't follow it: {cure}"


def problem_with_case(name: str, answer: Callable, case: dict) -> str | None:
    arguments = deepcopy(case["arguments"])
    result = answer(*arguments)
    if result is None:
        return "it gave None: is a `return` missing?"
    if found := difference(result, case["expected"]):
        causes = (why for why, wrong in case["mistakes"].items() if not difference(result, wrong))
        given = [
            "..." if isinstance(value, dict) or np.size(value) > 9 else shown(value)
            for value in case["arguments"]
        ]
        message = f"{name}({', '.join(given)}) {found}"
        return ": ".join(filter(None, [message, next(causes, case["hint"])]))
    if repr(arguments) != repr(case["arguments"]):
        return "it changes its arguments, as `x += ...` and `x[i] = ...` do: work on a copy"
    if name in DIFFERENTIATED:
        return gradient_problem(answer, arguments, DIFFERENTIATED[name])
    return None


def raised(error: BaseException, file: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    where = f" on line {lines[-1]}" if lines else ""
    return f"raised {type(error).__name__}{where}: {error}"


def verdict(name: str, answer: Callable, file: Path) -> str:
    try:
        problems = (problem_with_case(name, answer, case) for case in CASES[name])
        return next(filter(None, problems), CORRECT)
    except NotImplementedError:
        return "not written yet"
    except Waiting as faulty:
        return f"waits for {faulty}"
    except (Exception, SystemExit) as error:
        return raised(error, file)


def stand_in(name: str, found: str) -> Callable:
    """What others call in a faulty answer's place, so that its fault isn't blamed on them."""

    def wait(*_: Any, **__: Any) -> None:
        raise Waiting(found.removeprefix("waits for ") if found.startswith("waits") else name)

    return STAND_INS.get(name, wait)


def mark(names: Sequence[str] = (), file: Path = ANSWERS) -> dict:
    """The verdict on each of these exercises, or on all, and how many are correct."""
    if unknown := set(names) - set(CASES):
        sys.exit(f"no exercise is called {unknown.pop()}: choose from {', '.join(CASES)}")
    names = list(dict.fromkeys(names or CASES))
    answers, verdicts = {"__name__": "exercises", "__file__": str(file)}, {}
    # An answer's own prints go to standard error, and so stay out of the JSON.
    with contextlib.redirect_stdout(sys.stderr), np.errstate(all="ignore"):
        try:  # The file is read anew each time, so a notebook sees the latest edits.
            exec(compile(file.read_bytes(), str(file), "exec"), answers)
        except (Exception, SystemExit) as error:
            failure = f"{file.name} {raised(error, file)}"
            return {"mark": 0, "out_of": len(names), "exercises": {}, "error": failure}
        for name in CASES:
            verdicts[name] = verdict(name, answers[name], file) if name in answers else "missing"
            if verdicts[name] != CORRECT:
                answers[name] = stand_in(name, verdicts[name])
    chosen = {name: verdicts[name] for name in names}
    correct = list(chosen.values()).count(CORRECT)
    return {"mark": correct, "out_of": len(names), "exercises": chosen, "error": None}


def as_text(result: dict) -> str:
    lines = [f"{name}: {found}" for name, found in result["exercises"].items()] or [result["error"]]
    return "\n".join([*lines, f"mark: {result['mark']} of {result['out_of']}"])


def report(*names: str) -> None:
    """Prints the verdicts and the mark. This is for a notebook."""
    print(as_text(mark(names)))


def require(*names: str) -> None:
    """Stops the program unless these exercises are solved."""
    result = mark(names)
    if unsolved := [name for name in names if result["exercises"].get(name) != CORRECT]:
        sys.exit(f"First solve {', '.join(unsolved)}. check.py says what is wrong with each.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="exercises to check, or a .py file of answers")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    options = parser.parse_args()
    files = [Path(word) for word in options.words if word.endswith(".py")]
    if len(files) > 1 or not all(file.is_file() for file in files):
        parser.error(f"give one file that exists, and not {', '.join(map(str, files))}")
    result = mark([word for word in options.words if not word.endswith(".py")], *files)
    print(json.dumps(result) if options.json else as_text(result))
    sys.exit(result["mark"] < result["out_of"])
