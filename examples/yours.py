"""Lets a lesson use your own answers from exercises.py, once the checker has passed them."""

import sys
from pathlib import Path
from types import SimpleNamespace

# In a clone, the checker has a folder of its own. In the handout, it lies beside this file.
sys.path.append(str(Path(__file__).resolve().with_name("exercises")))

import check  # noqa: E402


def answers(*names: str) -> SimpleNamespace | None:
    """These functions of yours, as they are saved now. None if any of them isn't right yet."""
    try:
        return check.require(*names)
    except SystemExit as unsolved:
        print(f"{unsolved} Then run this cell again.")
        return None
