"""The process in which contest.py runs one student's class `Entry`."""

import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np
from apart import serve


class Copies:
    """Two objects of the class, so that an entry can also play with itself."""

    def __init__(self, file: str) -> None:
        self.file = file
        sys.path[0] = str(Path(file).parent)  # The entry may import the files beside it.

    def call(self, method: str, *arguments: Any) -> dict:
        """Calls one of the methods below. The report has its result, or the problem that it met."""
        try:
            return {"result": getattr(self, method)(*arguments)}
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.file]
            where = f" on line {lines[-1]}" if lines else ""
            return {"problem": f"raised {type(error).__name__}{where}: {error}"}

    def load(self) -> None:
        names = runpy.run_path(self.file)
        if "Entry" not in names:
            raise NameError("the file has no class Entry")
        self.entries = names["Entry"](), names["Entry"]()

    def reset(self, copy: int, seed: int, episodes: int) -> None:
        if hasattr(self.entries[copy], "reset"):
            self.entries[copy].reset(np.random.default_rng(seed), episodes)

    def act(self, copy: int, seen: Any, choices: int) -> np.ndarray:
        actions, shape = np.asarray(self.entries[copy].act(seen)), seen.own.shape[:2]
        if actions.shape != shape:
            raise ValueError(f"act gave the shape {actions.shape}, and not {shape}")
        if not (is_legal := np.isin(actions, range(choices))).all():
            wrong = actions[~is_legal][0]
            raise ValueError(f"act gave {wrong}, and not a whole number from 0 to {choices - 1}")
        return actions.astype(int)

    def keep(self, copy: int, running: np.ndarray) -> None:
        if hasattr(self.entries[copy], "keep"):
            self.entries[copy].keep(running)


if __name__ == "__main__":
    serve(Copies)
