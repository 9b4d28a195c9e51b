"""Importing by name: optional extras, and the modules that hold a user's tasks and methods."""

import importlib
import sys
from importlib.machinery import PathFinder, all_suffixes
from pathlib import Path
from types import ModuleType

from tinyiborm.common import UserError


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"this needs the optional {extra} extra: pip install {module}") from error


def is_module_name(name: str) -> bool:
    """A package's __main__ doesn't count: importing it would run a program."""
    return all(part.isidentifier() for part in name.split(".")) and not name.endswith(".__main__")


def find_module(name: str) -> ModuleType | None:
    """From the current folder, or else an installed package. None if there is no such module."""
    if not is_module_name(name):
        return None
    here = str(Path.cwd())
    importlib.invalidate_caches()
    if here not in sys.path and PathFinder.find_spec(name.partition(".")[0], [here]):
        sys.path.insert(0, here)  # it stays, so that worker processes find the module too
    try:
        return importlib.import_module(name)
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            return None
        raise UserError(f"importing {name} failed: {error}") from error


def import_named(name: str) -> ModuleType:
    if module := find_module(name):
        return module
    raise UserError(f"there is no module {name} in the current folder or among installed packages")


def refuse_code_inside(folder: Path, name: str) -> None:
    """People share run folders, so a name that one records must not lead to a file inside it."""
    module, folder = name.partition(":")[0], folder.resolve()
    if module in sys.modules or not is_module_name(module):
        return
    for place in map(Path, ["", *sys.path]):
        for part in module.split("."):
            stems = place / part, place / part / "__init__"
            for file in (stem.with_suffix(suffix) for stem in stems for suffix in all_suffixes()):
                if file.parent.resolve().is_relative_to(folder) and file.exists():
                    raise UserError(
                        f"{file} lies inside the run folder or its sweep, from which no code is "
                        "loaded. If you trust it, move it out"
                    )
            place /= part
