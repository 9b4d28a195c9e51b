"""Checks exercises.py, and says what is wrong. Name some exercises to check only those."""

import inspect
import sys
import traceback
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import autograd.numpy as anp
import numpy as np
import solutions
from autograd import grad
from autograd.misc import flatten
from cases import CASES, DIFFERENTIATED, Case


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
    for words, want in parts(expected).items():
        got = parts(result).get(words)
        if got is None:
            return f"didn't give {words}{shown(want)}"
        if np.shape(got) != np.shape(want):
            return f"gave {words}shape {np.shape(got)}, not {np.shape(want)}"
        if not np.allclose(np.array(got, float), want, rtol=1e-5, atol=1e-7, equal_nan=True):
            return f"gave {words}{shown(got)}, not {shown(want)}"
    return None


def gradient(function: Callable, arguments: tuple, by: int) -> np.ndarray:
    def total(*arguments: Any) -> float:
        results = parts(function(*arguments)).values()
        if any(getattr(part, "dtype", None) == np.dtype(object) for part in results):
            raise TypeError("NumPy took autograd's array apart, which is far too slow to train by")
        return sum(anp.sum(part) for part in results)

    return flatten(grad(total, by)(*arguments))[0]


def problem_with_case(name: str, answer: Callable, case: Case) -> str | None:
    solution, arguments = getattr(solutions, name), deepcopy(case.arguments)
    result = answer(*arguments)
    if found := difference(result, solution(*case.arguments)):
        causes = [cause for cause, wrong in case.mistakes.items() if not difference(result, wrong)]
        names = inspect.signature(solution).parameters
        given = [
            parameter if isinstance(value, dict | Callable) or np.size(value) > 6 else shown(value)
            for parameter, value in zip(names, case.arguments, strict=True)
        ]
        return ": ".join([f"{name}({', '.join(given)}) {found}", *causes[:1]])
    if repr(arguments) != repr(case.arguments):
        return "it changes its arguments: build new arrays, without += or -="
    if name in DIFFERENTIATED:
        right = gradient(solution, case.arguments, DIFFERENTIATED[name])
        try:
            followed = np.allclose(gradient(answer, arguments, DIFFERENTIATED[name]), right)
        except Exception:  # plain NumPy fails in many ways on autograd's arrays
            followed = False
        if not followed:
            return "the value is right, but autograd can't follow it: use anp's functions, not np's"
    return None


def problem(name: str, answer: Callable) -> str | None:
    """What is wrong with this answer to the exercise, or None."""
    try:
        with np.errstate(all="ignore"):
            found = (problem_with_case(name, answer, case) for case in CASES[name])
            return next(filter(None, found), None)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = [f for f in frames if f.filename == answer.__code__.co_filename][-1:]
        if isinstance(error, NotImplementedError):
            return "not written yet" if last[0].name == answer.__name__ else f"needs {last[0].name}"
        return f"raised {error!r}" + "".join(f" on line {frame.lineno}" for frame in last)


if __name__ == "__main__":
    import exercises

    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"no exercise is called {unknown.pop()}: choose from {', '.join(CASES)}")
    problems = {name: problem(name, getattr(exercises, name)) for name in sys.argv[1:] or CASES}
    for name, found in problems.items():
        print(f"{name}: {found or 'correct'}")
    sys.exit(any(problems.values()))
