"""Checks exercises.py, and says what is wrong. Name some exercises to check only those."""

import sys
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np


def _g(own: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.array([own + z, 2 * own + 3 * z], float)


_FLAGS = np.array([False, True, False]), np.array([False, False, True])
_TD = (np.ones(3), np.array([[2.0, 4], [6, 2], [2, 8]]), *_FLAGS, 0.5)
_STATES = np.array([1, 2]), np.array([10, 20])
_ODDS = np.log([[1.0, 3], [1, 1]])

# For each exercise, some cases: (arguments, the answer, [(a known wrong answer, its cause), ...]).
CASES: dict[str, list[tuple[tuple, Any, list[tuple[Any, str]]]]] = {
    "conflict_rewards": [
        ((np.array([2, 0, 1]),), [0, 0, 0], [([-2, -2, -2], "an agent is not its own rival")]),
        ((np.array([1, 1, 3, 1]),), [-4, -4, 0, -4], [([-2, -2, 0, -2], "count every rival")]),
    ],
    "adam_step": [
        (
            (np.zeros(1), np.full(1, 2.0), np.zeros(1), np.zeros(1), 1),
            [[-0.01], [0.2], [0.004]],
            [
                ([[-0.0316228], [0.2], [0.004]], "m and v start at 0, so correct their bias"),
                ([[-0.01], [2], [4]], "return m and v as they were before the correction"),
            ],
        ),
        ((np.ones(1), np.zeros(1), np.ones(1), np.ones(1), 2), [[0.9978811], [0.9], [0.999]], []),
    ],
    "value_loss": [
        (
            (np.eye(2), np.array([[1.0], [3]]), np.array([1.0, 4])),
            0.5,
            [(3.5, "print the shape of values - returns")],
        )
    ],
    "dv_bound": [
        (
            (np.array([1.0, 3]), np.log([1.0, 9])),
            2 - np.log(5),
            [
                (2 - np.log(3), "take the log of the mean, not the mean of the logs"),
                (2 - np.log(10), "the expectation is a mean, not a sum"),
            ],
        ),
        (
            (np.array([2001.0]), np.array([2000.0])),
            1,
            [(-np.inf, "exp overflows: take out the max")],
        ),
    ],
    "td_target": [
        (
            _TD,
            [3, 1, 5],
            [
                ([3, 1, 1], "a time limit is not the end of the world: bootstrap there"),
                ([3, 4, 5], "nothing follows a termination"),
            ],
        )
    ],
    "hindsight_error": [
        (
            (_g, *_STATES, 0, 0.5),
            43.5,
            [
                (53.5, "the prediction needs hindsight: z[0] can't show what teammates just did"),
                (23.5, "both sides use the z from after the action"),
            ],
        )
    ],
    "equation_8": [
        (
            (1.0, 2.0, 3000.0, 40.0),
            20,
            [
                (28, "information about the action is wanted, so it lowers the loss"),
                (22, "the two information terms have each other's signs"),
            ],
        )
    ],
    "sinkhorn": [
        (
            (_ODDS, 1),
            [[0.4, 0.6], [2 / 3, 1 / 3]],
            [([[0.4, 1], [0.4, 1 / 3]], "row sums need keepdims=True, or they divide the columns")],
        ),
        ((_ODDS, 50), (np.array([[1, 3**0.5], [3**0.5, 1]]) / (1 + 3**0.5)), []),
    ],
}


def _same(got: Any, expected: Any) -> bool:
    return np.shape(got) == np.shape(expected) and np.allclose(got, expected, atol=1e-6)


def problem(name: str, answer: Callable) -> str | None:
    """What is wrong with this answer to the exercise, or None."""
    for arguments, expected, mistakes in CASES[name]:
        try:
            with np.errstate(all="ignore"):
                got = np.array(answer(*deepcopy(arguments)), float)
        except NotImplementedError:
            return "not written yet"
        except Exception as error:
            return f"raised {error!r}"
        if not _same(got, expected):
            hint = next((f": {cause}" for wrong, cause in mistakes if _same(got, wrong)), "")
            shown = ", ".join(
                getattr(a, "__name__", None) or str(np.array(a).tolist()) for a in arguments
            )
            return f"{name}({shown}) gave {got.tolist()}, not {np.array(expected).tolist()}{hint}"
    return None


if __name__ == "__main__":
    import exercises

    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"no exercise is called {unknown.pop()}: choose from {', '.join(CASES)}")
    problems = {name: problem(name, getattr(exercises, name)) for name in sys.argv[1:] or CASES}
    for name, found in problems.items():
        print(f"{name}: {found or 'correct'}")
    sys.exit(any(problems.values()))
