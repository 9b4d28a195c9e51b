"""Whether a run has learned anything at all, and if not, a likely cause."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.experiments.runs import Run


def _beats_random(scores: dict[str, Any]) -> bool | None:
    """By more than the test's noise. None if the scores can't tell."""
    if "random_success_rate" in scores:
        return scores["success_interval"][0] > scores["random_success_rate"]
    random = scores.get("baselines", {}).get("random")
    if not random or scores["episodes"] == 1:
        return None
    sort = "team" if scores.get("one_team", True) else "own"
    if f"{sort}_return" not in scores:  # Rivals that all improve may earn what they did at random.
        return None
    halves = (np.ptp(found[f"{sort}_interval"]) / 2 for found in (scores, random))
    return scores[f"{sort}_return"] - random[f"{sort}_return"] > math.hypot(*halves)


def _only_return(run: Run) -> float | None:
    """The return of every round of training, if it was always the same."""
    with suppress(UserError, OSError):  # A run may not have logged anything yet.
        returns = run.metrics().get("team_return", np.zeros(0))
        returns = returns[np.isfinite(returns)]
        if len(returns) > 1 and not np.ptp(returns):
            return float(returns[0])
    return None


def against_random_play(run: Run, scores: dict[str, Any]) -> dict[str, Any]:
    beats = _beats_random(scores)
    if beats is None:
        return {}
    only_return = None if beats else _only_return(run)
    return {"beats_random": beats} | ({} if only_return is None else {"only_return": only_return})
