"""Packs what a run needs, for a worker that may have neither our disk nor the user's code."""

import importlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tinyiborm.common import UserError
from tinyiborm.common.files import replacing
from tinyiborm.lab.runs import FILES

Files = dict[str, bytes]


def pickled(thing: Any) -> bytes:
    """Pickle an object, with cloudpickle if that is installed.

    Cloudpickle comes with Gymnasium and Dask, and can also send classes from a notebook.
    """
    pickler = importlib.import_module("cloudpickle" if find_spec("cloudpickle") else "pickle")
    try:
        return pickler.dumps(thing)
    except Exception as error:
        raise UserError(
            f"a sweep gives each run a copy of the method and the task, and these can't be copied "
            f"({error}): define them in a file, and name them as 'module:Class'"
        ) from error


def pack(folder: Path) -> Files:
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def unpack(files: Files, folder: Path) -> None:
    """Write files into a folder.

    A run's own files are written last, in their usual order, so that the run can still resume if
    the writing is interrupted.
    """
    for name in sorted(files, key=lambda name: FILES.index(name) if name in FILES else -1):
        with replacing(folder / name) as file:
            file.write(files[name])


def users_sources() -> Files:
    """The source of every module imported from the current folder or the script's folder."""
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or "script")
    roots = {Path.cwd().resolve(), script.resolve().parent}
    roots -= {Path(path).resolve() for path in sysconfig.get_paths().values()}
    sources = {}
    for name, module in list(sys.modules.items()):
        own = getattr(module, "__dict__", {})  # Asking for attributes would load a lazy module.
        if not name.isidentifier() or name in ("tinyiborm", "__main__", "__mp_main__"):
            continue
        for place in (Path(p).resolve() for p in own.get("__path__", [own.get("__file__")]) if p):
            if place.parent in roots:
                for file in (place, *place.rglob("*.py")):
                    if file.suffix == ".py":
                        sources[file.relative_to(place.parent).as_posix()] = file.read_bytes()
    return sources


@contextmanager
def importable(sources: Files) -> Iterator[None]:
    """Make these source files importable inside the `with` block.

    They replace any modules of the same names, which are put back afterwards for the next run.
    """
    packages = {name.partition("/")[0].removesuffix(".py") for name in sources}

    def unload() -> dict[str, Any]:
        loaded = [name for name in sys.modules if name.partition(".")[0] in packages]
        return {name: sys.modules.pop(name) for name in loaded}

    def holds_them(place: str) -> bool:
        files = {Path(place, name): code for name, code in sources.items()}
        return all(file.is_file() and file.read_bytes() == code for file, code in files.items())

    with TemporaryDirectory() as scratch:
        unpack(sources, Path(scratch))
        # If the worker has identical files, it imports those, because data files may lie beside
        # them.
        folder = next(filter(holds_them, [*sys.path, scratch]))
        before = unload()
        sys.path.insert(0, folder)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            sys.path.remove(folder)
            unload()
            sys.modules.update(before)
