"""Importing by name: optional extras, and the modules that hold a user's tasks and methods."""

import importlib
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from tinyiborm.common import UserError


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"this needs the optional {extra} extra: pip install {module}") from error


def is_module_name(name: str) -> bool:
    """Whether the name could be imported. A package's __main__ is refused: it runs a program."""
    return all(part.isidentifier() for part in name.split(".")) and not name.endswith(".__main__")


def find_module(name: str) -> ModuleType | None:
    """Import a module from the current folder or an installed package. None if there is none."""
    if not is_module_name(name):
        return None
    here = str(Path.cwd())
    importlib.invalidate_caches()
    if here not in sys.path and PathFinder.find_spec(name.partition(".")[0], [here]):
        # The folder stays on the path, so that worker processes find the module too.
        sys.path.insert(0, here)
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
