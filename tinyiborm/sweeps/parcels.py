"""What a run needs, wrapped for a worker that may have neither our disk nor the user's code."""

import importlib
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tinyiborm
from tinyiborm.common import UserError
from tinyiborm.common.files import replacing
from tinyiborm.common.imports import find_module
from tinyiborm.experiments.runs import FILES
from tinyiborm.sweeps.grid import own_copy

UNSENDABLE = (
    "a worker can't be given this method or task ({}): define it at the top level of a file "
    "in the current folder, or install it where the worker runs"
)

Files = dict[str, bytes]


def pack(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def unpack(files: Files, folder: Path) -> None:
    for name in sorted(files, key=lambda name: FILES.index(name) if name in FILES else len(FILES)):
        with replacing(folder / name) as file:  # in this order, a stop in between is resumable
            file.write(files[name])


def users_sources() -> Files:
    """The code that has been imported from the current folder, or from beside the script."""
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or "script")
    roots = {Path.cwd().resolve(), script.resolve().parent}
    roots -= {Path(path).resolve() for path in sysconfig.get_paths().values()}
    sources = {}
    for name, module in list(sys.modules.items()):
        own = getattr(module, "__dict__", {})  # without waking a lazy module
        if not name.isidentifier() or name in ("tinyiborm", "__main__", "__mp_main__"):
            continue
        for place in (Path(p).resolve() for p in own.get("__path__", [own.get("__file__")]) if p):
            if place.parent in roots:
                for file in (place, *place.rglob("*.py")):
                    if file.suffix == ".py":
                        sources[file.relative_to(place.parent).as_posix()] = file.read_bytes()
    return sources


@contextmanager
def _importable(sources: Files) -> Iterator[None]:
    """These modules stand in for any of the same name, and leave no trace for the next run."""
    packages = {name.partition("/")[0].removesuffix(".py") for name in sources}

    def unload() -> dict[str, Any]:
        loaded = [name for name in sys.modules if name.partition(".")[0] in packages]
        return {name: sys.modules.pop(name) for name in loaded}

    def holds_them(place: str) -> bool:
        files = {Path(place, name): code for name, code in sources.items()}
        return all(file.is_file() and file.read_bytes() == code for file, code in files.items())

    with TemporaryDirectory() as scratch:
        unpack(sources, Path(scratch))
        folder = next(
            filter(holds_them, [*sys.path, scratch])
        )  # the worker's own has its data, too
        before = unload()
        sys.path.insert(0, folder)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            sys.path.remove(folder)
            unload()
            sys.modules.update(before)


def _first_that_loads(pickles: list[bytes]) -> Any:
    for pickled in pickles:
        try:
            return pickle.loads(pickled)
        except (AttributeError, ImportError) as error:
            cause = str(error)
    raise UserError(UNSENDABLE.format(cause))


@dataclass
class Parcel:
    """Its contents are pickled only if it is, and stay so until the user's modules are in place."""

    contents: Any
    sources: Files
    sealed_by: str = ""  # a version of tinyiborm

    def __reduce__(self) -> tuple[Any, ...]:
        if self.sealed_by:  # a scheduler is passing it on
            return Parcel, (self.contents, self.sources, self.sealed_by)
        # By name is best. By value also serves classes that a worker can't import, such as a
        # notebook's, and takes cloudpickle, which comes with Gymnasium and with Dask.
        pickles, cause = [], ""
        for pickler in filter(None, (pickle, find_module("cloudpickle"))):
            try:
                pickles.append(pickler.dumps(self.contents))
            except Exception as error:
                cause = str(error)
        if not pickles:
            raise UserError(UNSENDABLE.format(cause))
        return Parcel, (pickles, self.sources, tinyiborm.__version__)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """A fresh copy of the contents."""
        if not self.sealed_by:
            yield own_copy(self.contents)
        elif self.sealed_by != tinyiborm.__version__:
            raise UserError(f"a worker has tinyiborm {tinyiborm.__version__}, not {self.sealed_by}")
        else:
            with _importable(self.sources):
                yield _first_that_loads(self.contents)
