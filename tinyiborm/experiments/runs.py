"""The run folder: config.json, metrics.csv and checkpoint.npz. Format: docs/runs.md."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Arrays, UserError
from tinyiborm.engine.state import restore, snapshot
from tinyiborm.envs.protocol import Task
from tinyiborm.experiments.files import read_arrays, write_arrays, write_json
from tinyiborm.methods import METHODS
from tinyiborm.methods.base import Config, Method

FORMAT = 1
FILES = CONFIG, METRICS, CHECKPOINT = "config.json", "metrics.csv", "checkpoint.npz"
PRETRAINED = Path(__file__).parents[1] / "pretrained"


@dataclass
class Run:
    folder: Path
    algo: str
    config: Config
    own_task: bool = False  # trained on a task object of the user's, which isn't saved

    @classmethod
    def open(cls, source: str | Path) -> "Run":
        """`source` is a run folder, or pretrained:NAME."""
        folder = Path(source)
        if str(source).startswith("pretrained:"):
            shipped = {f"pretrained:{path.name}": path for path in sorted(PRETRAINED.iterdir())}
            if str(source) not in shipped:
                raise UserError(f"there is no {source}: choose from {', '.join(shipped)}")
            folder = shipped[str(source)]
        path = folder / CONFIG
        if not path.is_file():
            raise UserError(f"no run at {folder}: {CONFIG} is missing")
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] > FORMAT:
                raise UserError(f"its format {saved['format']} is newer: upgrade tinyiborm")
            config = METHODS[saved["algo"]].config_type(**saved["settings"])
            return cls(folder, saved["algo"], config, saved["own_task"])
        except UserError as error:
            raise UserError(f"{path}: {error}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is cut off or damaged ({error})") from error

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self.config, name) for name in self.config.settings()}

    def write_config(self) -> None:
        about = {"format": FORMAT, "algo": self.algo, "own_task": self.own_task}
        write_json(self.folder / CONFIG, about | {"settings": self.settings})

    def build(self, task: Task | None = None) -> Method:
        """The method, untrained."""
        if self.own_task and task is None:
            raise UserError(f"{self.folder} was trained on a task of your own: pass it as task=")
        return METHODS[self.algo](self.config, task)

    def save(self, method: Method, metrics_bytes: int, seconds: float) -> None:
        arrays = snapshot(method)
        if not all(np.isfinite(a).all() for a in arrays.values() if a.dtype.kind == "f"):
            raise FloatingPointError("the weights became NaN or infinite")
        log = {"metrics_bytes": np.array(metrics_bytes), "seconds": np.array(seconds)}
        write_arrays(self.folder / CHECKPOINT, arrays | log)

    def restore(self, method: Method) -> Arrays:
        """Put the checkpoint into `method`. A shipped model comes without replay and Adam."""
        path = self.folder / CHECKPOINT
        if not path.is_file():
            raise UserError(f"the run at {self.folder} has no {CHECKPOINT}")
        arrays = read_arrays(path)
        try:
            shipped = self.folder.parent == PRETRAINED
            restore(method, snapshot(method) | arrays if shipped else arrays)
        except (KeyError, ValueError) as error:
            raise UserError(f"{path} doesn't fit its {CONFIG} ({error})") from error
        return arrays

    def metrics(self) -> Arrays:
        """Columns by name. An empty cell is NaN; a line that is still being written is left out."""
        path = self.folder / METRICS
        try:
            header, *rows = csv.reader(path.read_text("utf-8-sig").split("\n")[:-1])
            table = np.array([[float(cell or "nan") for cell in row] for row in rows if row])
            return dict(zip(header, table.T, strict=True))
        except ValueError as error:
            raise UserError(f"{path} has no rows yet, or is damaged") from error


def load(source: str | Path, task: Task | None = None) -> Method:
    """The trained method of a run folder, or of pretrained:NAME."""
    run = Run.open(source)
    method = run.build(task)
    run.restore(method)
    return method


def refuse_run_file(path: Path) -> None:
    """For a command's output: it must not land on a file that a run is made of."""
    if path.name in FILES and (path.parent / CONFIG).exists():
        raise UserError(f"{path} is part of a run: choose another name")
