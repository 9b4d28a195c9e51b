"""The run folder: config.json, metrics.csv and checkpoint.npz. Format: docs/runs.md."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Arrays, UserError
from tinyiborm.common.files import read_arrays, write_arrays, write_json
from tinyiborm.common.imports import refuse_code_inside
from tinyiborm.engine.state import restore, snapshot
from tinyiborm.envs.kind import Actor
from tinyiborm.envs.outside.gate import Gate
from tinyiborm.experiments.migrations import current_arrays, current_settings
from tinyiborm.experiments.plans import TASK_OPTIONS, Plan
from tinyiborm.methods.base import Method

FORMAT = 2
FILES = CONFIG, METRICS, CHECKPOINT = "config.json", "metrics.csv", "checkpoint.npz"
PRETRAINED = Path(__file__).parents[1] / "pretrained"


@dataclass
class Run:
    """What a folder records, which is names and never code."""

    folder: Path
    algo: str
    settings: dict[str, Any]  # the task's options and the method's settings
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
            algo, settings, own_task = (
                str(saved["algo"]),
                dict(saved["settings"]),
                saved["own_task"],
            )
            if saved["format"] == 1:
                settings = current_settings(algo, own_task, settings)
            return cls(folder, algo, settings, own_task)
        except UserError as error:
            raise UserError(f"{path}: {error}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is cut off or damaged ({error})") from error

    def write_config(self) -> None:
        about = {"format": FORMAT, "algo": self.algo, "own_task": self.own_task}
        write_json(self.folder / CONFIG, about | {"settings": self.settings})

    def plan(self, task: Any = None) -> Plan:
        """Finds the method and the task by their names. A `task` takes the recorded one's place."""
        if self.own_task and task is None:
            raise UserError(f"{self.folder} was trained on a task of your own: pass it as task=")
        settings = self.settings
        if task is not None and not self.own_task:
            settings = {k: v for k, v in settings.items() if k not in TASK_OPTIONS}
        around = self.folder.resolve().parent
        swept = (around / "results.csv").exists() and (self.folder / "result.json").exists()
        shared = around if swept or (around / ".lock").exists() else self.folder
        try:
            for name in (self.algo, str(settings.get("env", ""))):
                refuse_code_inside(shared, name)
            return Plan.exact(self.algo, task, settings)
        except UserError as error:
            raise UserError(f"{self.folder / CONFIG}: {error}") from error

    def save(
        self, method: Method, metrics_bytes: int, seconds: float, diverged: bool = False
    ) -> None:
        arrays = snapshot(method) | (method.task.state() if isinstance(method.task, Gate) else {})
        if not all(np.isfinite(a).all() for a in arrays.values() if a.dtype.kind == "f"):
            raise FloatingPointError("the weights became NaN or infinite")
        log = {"metrics_bytes": metrics_bytes, "seconds": seconds, "diverged": diverged}
        write_arrays(self.folder / CHECKPOINT, arrays | snapshot(log))

    def restore(self, method: Method) -> Arrays:
        """Put the checkpoint into `method`. A shipped model comes without replay and Adam."""
        path = self.folder / CHECKPOINT
        if not path.is_file():
            raise UserError(f"the run at {self.folder} has no {CHECKPOINT}")
        arrays = current_arrays(read_arrays(path))
        if outside := isinstance(method.task, Gate):
            method.task.restore(arrays)
        try:
            shipped = self.folder.parent == PRETRAINED
            restore(method, snapshot(method) | arrays if shipped else arrays)
        except (KeyError, ValueError) as error:
            if outside and isinstance(error, ValueError) and "task/sizes" not in arrays:
                sizes = method.task.sizes()
                raise UserError(
                    f"the run's task had other sizes than this one's {sizes}"
                ) from error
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


@dataclass
class Trained:
    """A run, brought back to life. Leaving its `with` block closes the task's environments."""

    plan: Plan
    method: Method
    diverged: bool

    @classmethod
    def open(cls, source: str | Path, task: Any = None, plan: Plan | None = None) -> "Trained":
        run = Run.open(source)
        plan = plan or run.plan(task)
        method = plan.build(fresh=False)
        return cls(plan, method, bool(run.restore(method).get("diverged", False)))

    def __enter__(self) -> "Trained":
        return self

    def __exit__(self, *_: object) -> None:
        self.plan.kind.close(self.method.task)


def load(source: str | Path, task: Any = None) -> Any:
    """The trained method of a run folder, or of pretrained:NAME."""
    return Trained.open(source, task).method


def policy(source: str | Path, task: Any = None) -> Actor:
    """A run's greedy policy, for a loop of your own.

    Call `act.reset()` at the start of an episode, and then `act(observations)` for each step's
    actions. Both are in the environment's own form.
    """
    with Trained.open(source, task) as trained:
        return trained.plan.kind.actor(trained.method)


def refuse_run_file(path: Path) -> None:
    """For a command's output: it must not land on a file that a run is made of."""
    if path.name in FILES and (path.parent / CONFIG).exists():
        raise UserError(f"{path} is part of a run: choose another name")
