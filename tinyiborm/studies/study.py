"""What a study is: some sweeps, and a report on them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tinyiborm.sweeps.grid import Job, grid
from tinyiborm.sweeps.jobs import Result, Work, train_and_score

METHODS = ("smadqn", "smadron", "iborm")
QUICK_EPISODES = 400
Results = dict[str, list[Result]]  # by sweep


@dataclass
class Study:
    sweeps: Callable[[bool, Results], dict[str, list[Job]]]  # (quick, results so far) -> jobs
    report: Callable[[Results, Path], str]  # draws its figures, and returns Markdown
    work: Work = train_and_score


def runs(quick: bool, seeds: int | range, **axes: Any) -> list[Job]:
    """A grid over seeds. The quick form has two seeds and few episodes."""
    numbers = range(seeds) if isinstance(seeds, int) else seeds
    return grid(
        **axes | ({"seed": numbers[:2], "episodes": QUICK_EPISODES} if quick else {"seed": numbers})
    )
