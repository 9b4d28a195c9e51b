"""Runs a student's answers, and reports what they gave. check.py says whether that is right."""

import ast
import builtins
import re
import traceback
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.builtins import dict as traced_dict

# These hold solutions, or the results that the checker expects.
BARRED = "solutions", "micro_iborm", "cases", "check", "examples", "tinyiborm"


class Waiting(BaseException):
    """An answer has called a faulty one, and so can't be judged. No `except Exception` stops it."""


def guarded_import(name: str, *details: Any, **options: Any) -> Any:
    if name.partition(".")[0] in BARRED:
        raise ImportError(f"an answer may not use {name}")
    return __import__(name, *details, **options)


def plain(value: Any) -> Any:
    """A result with only numbers left in it. Anything else gives way to the name of its type."""
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    array = np.asarray(value)
    return array.astype(float) if array.dtype.kind in "biuf" else type(value).__name__


def moved(value: Any, distance: float) -> Any:
    """An array or a network, shifted by this distance in a direction that never changes."""
    if isinstance(value, dict):
        return traced_dict({key: moved(part, distance) for key, part in value.items()})
    direction = np.cos(np.arange(value.size) ** 2).reshape(value.shape)
    return value + distance * direction


def total(distance: float, answer: Callable, arguments: Sequence, by: int) -> float:
    """The answer's results, summed to one number, once its argument number `by` has moved."""
    arguments = list(arguments)
    arguments[by] = moved(arguments[by], distance)
    result = answer(*arguments)
    if isinstance(result, dict):
        return result["loss"]
    parts = result if isinstance(result, list | tuple) else [result]
    if any(getattr(part, "dtype", None) == np.dtype(object) for part in parts):
        raise TypeError("NumPy took autograd's array apart, which is far too slow to train by")
    return sum(anp.sum(part) for part in parts)


def slopes(answer: Callable, arguments: Sequence, differentiated: Sequence[int]) -> list[float]:
    return [float(grad(total)(0.0, answer, arguments, by)) for by in differentiated]


def cure(error: Exception) -> str:
    """What to do about an error that came only when autograd followed the answer."""
    failed_line = traceback.extract_tb(error.__traceback__)[-1].line or ""
    if re.search(r"\]\s*[-+*/]?=(?!=)", failed_line):
        return "never assign into an array, as `x[x < 0] = 0` does, but build a new one"
    return f"use anp's functions, not np's or an array's own ({type(error).__name__}: {error})"


class Answers:
    """What one file defines. Each method returns a report, with a "problem" if it met one."""

    def __init__(self, file: str) -> None:
        self.file = file
        guarded = vars(builtins) | {"__import__": guarded_import}
        self.names = {"__name__": "exercises", "__file__": file, "__builtins__": guarded}

    def raised(self, error: BaseException) -> dict:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == self.file]
        where = f" on line {lines[-1]}" if lines else ""
        return {"problem": f"raised {type(error).__name__}{where}: {error}"}

    def run(self, statement: ast.stmt) -> dict:
        """Runs one statement of the file, so that a faulty one doesn't take the rest with it."""
        future = self.names.get("annotations")  # An import from __future__ holds for what follows.
        flags = getattr(future, "compiler_flag", 0)
        try:
            module = ast.Module([statement], type_ignores=[])
            exec(compile(module, self.file, "exec", flags), self.names)
        except (Exception, SystemExit) as error:
            return self.raised(error)
        return {}

    def replace(self, name: str, solution: str | None, culprit: str) -> dict:
        """Takes a faulty answer away, so that its fault isn't blamed on those that call it."""

        def wait(*_: Any, **__: Any) -> None:
            raise Waiting(culprit)

        scope = self.names | {name: wait}
        exec(solution or "", scope)
        self.names[name] = scope[name]
        return {}

    def attempt(self, name: str, arguments: Sequence, differentiated: Sequence[int]) -> dict:
        if name not in self.names:
            return {"problem": "missing"}
        answer, given = self.names[name], deepcopy(arguments)
        try:
            result = answer(*given)
            if result is None:
                return {"problem": "it gave None: is a `return` missing?"}
            report = {"result": plain(result), "changed": repr(given) != repr(arguments)}
        except NotImplementedError:
            return {"problem": "not written yet"}
        except Waiting as culprit:
            return {"problem": f"waits for {culprit}"}
        except (Exception, SystemExit) as error:
            return self.raised(error)
        try:
            return report | {"slopes": slopes(answer, deepcopy(arguments), differentiated)}
        except Exception as error:  # Plain NumPy fails in many ways on autograd's arrays.
            return report | {"cure": cure(error)}
