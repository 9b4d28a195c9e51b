"""The run folder: config.json, metrics.csv and checkpoint.npz. Format: docs/runs.md."""

import csv
import json
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Arrays, UserError
from tinyiborm.common.files import read_arrays, write_arrays, write_json
from tinyiborm.engine.state import restore, snapshot
from tinyiborm.lab import migrations
from tinyiborm.methods.base import Config, Method

FORMAT = 5
CONFIG, METRICS, CHECKPOINT = "config.json", "metrics.csv", "checkpoint.npz"
PARTNERS = "partners.npz"
FILES = PARTNERS, CONFIG, METRICS, CHECKPOINT  # in the order in which they are first written
PRETRAINED = Path(__file__).parents[1] / "pretrained"
FOR_TRAINING_ONLY = ("replay/", "optimizer/", "optimizers/", "expert_moves/", "own_moves/")


@dataclass
class Run:
    """What a folder's config.json records. That is names and settings, and never code."""

    folder: Path
    algo: str
    settings: dict[str, Any]  # the task's options and the method's settings, in today's form
    own_task: bool = False  # whether the run was trained on a user's task object, which isn't saved
    format: int = FORMAT
    recorded: dict[str, Any] = field(default_factory=dict)  # the settings as the file has them
    made_from: dict[str, str | None] | None = None  # hashes (see provenance.py), or None if unknown
    guessed: list[str] = field(default_factory=list)  # the settings that an old release guessed
    task_rules: dict[str, bool] = field(default_factory=dict)  # how an old release read the task

    @classmethod
    def parse(cls, folder: Path, record: dict[str, Any]) -> "Run":
        if record["format"] > FORMAT:
            raise UserError(f"its format {record['format']} is newer: upgrade tinyiborm")
        return cls(
            folder,
            own_task=record["own_task"],
            format=record["format"],
            recorded=record["settings"],
            made_from=record.get("made_from"),
            **migrations.converted(record),
        )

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
            return cls.parse(folder, json.loads(path.read_bytes()))
        except UserError as error:
            raise UserError(f"{path}: {error}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is cut off or damaged ({error})") from error

    @property
    def shared(self) -> Path:
        """The folder that the user may have been sent: the run's own, or that of its sweep."""
        around = self.folder.resolve().parent
        swept = (around / "results.csv").exists() and (self.folder / "result.json").exists()
        return around if swept or (around / ".lock").exists() else self.folder

    @property
    def env(self) -> str:
        return str(self.settings.get("env", "navigation"))

    def settings_for(self, config_type: type[Config]) -> dict[str, Any]:
        """The settings, brought up to date for the class of the run's method.

        This is a separate step because opening a run imports no code, not even a user's class.
        """
        return migrations.settings_for(config_type, self.settings, self.format)

    def partner_notes(self) -> dict[str, Any]:
        """What partners.npz records about the run's partners. See pools.py."""
        if not (self.folder / PARTNERS).exists():
            return {"met": {}, "partners": []}
        notes = json.loads(read_arrays(self.folder / PARTNERS, "about")["about"].item())
        return migrations.current_partners(notes, self.settings)

    def has_diverged(self) -> bool:
        return bool(read_arrays(self.folder / CHECKPOINT, "diverged").get("diverged", False))

    def record(self) -> dict[str, Any]:
        about = {"format": self.format, "algo": self.algo, "own_task": self.own_task}
        return about | {"settings": self.recorded or self.settings, "made_from": self.made_from}

    def write_config(self) -> None:
        write_json(self.folder / CONFIG, self.record())

    def save(self, method: Method, log: dict[str, Any]) -> None:
        """Write the checkpoint. `log` is the state that the logbook needs in order to resume."""
        arrays = state_of(method)
        if not all(np.isfinite(a).all() for a in arrays.values() if a.dtype.kind == "f"):
            raise FloatingPointError("the weights became NaN or infinite")
        write_arrays(self.folder / CHECKPOINT, arrays | snapshot(log | {"format": FORMAT}))

    def checkpoint(self) -> Arrays:
        if not (self.folder / CHECKPOINT).is_file():
            raise UserError(f"the run at {self.folder} has no {CHECKPOINT}")
        return migrations.current_arrays(read_arrays(self.folder / CHECKPOINT))

    def restore(self, method: Method) -> Arrays:
        """Load the checkpoint into `method`. A shipped model has no replay or optimiser state."""
        arrays = migrations.arrays_for(method, self.checkpoint(), self.recorded)
        try:
            put_state(method, arrays, whole=self.folder.parent != PRETRAINED)
        except (KeyError, ValueError) as error:
            path = self.folder / CHECKPOINT
            raise UserError(f"{path} doesn't fit its {CONFIG} or this task: {error}") from error
        return arrays

    def metrics(self) -> Arrays:
        """The columns of metrics.csv, by name.

        An empty cell is NaN. A last line that is still being written is left out.
        """
        path = self.folder / METRICS
        try:
            header, *rows = csv.reader(path.read_text("utf-8-sig").split("\n")[:-1])
            table = np.array([[float(cell or "nan") for cell in row] for row in rows if row])
            return dict(zip(header, table.T, strict=True))
        except ValueError as error:
            raise UserError(f"{path} has no rows yet, or is damaged") from error


def state_of(method: Method) -> Arrays:
    return snapshot(method) | method.task.saved_state()


def put_state(method: Method, arrays: Arrays, whole: bool = True) -> None:
    """Load saved arrays into a method. If `whole` is false, `arrays` may leave some state out."""
    method.task.restore(arrays)
    restore(method, arrays if whole else snapshot(method) | arrays)


def for_playing(arrays: Arrays) -> Arrays:
    """The part of a saved state that a policy needs: all but the replay and the optimisers."""
    return {name: array for name, array in arrays.items() if not name.startswith(FOR_TRAINING_ONLY)}


def digest_of_weights(arrays: Arrays) -> str:
    weights = (array for name, array in arrays.items() if name.startswith("params/"))
    return sha256(b"".join(array.tobytes() for array in weights)).hexdigest()


def refuse_run_file(path: Path) -> None:
    """Refuse to write a command's output over one of a run's own files."""
    if path.name in FILES and (path.parent / CONFIG).exists():
        raise UserError(f"{path} is part of a run: choose another name")
