"""Importing by name: optional extras, and the modules that hold a user's tasks and methods."""

import ast
import importlib
import site
import sys
import sysconfig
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
    """A package's __main__ doesn't count: importing it would run a program."""
    return all(part.isidentifier() for part in name.split(".")) and not name.endswith(".__main__")


def find_module(name: str) -> ModuleType | None:
    """From the current folder, or else an installed package. None if there is no such module."""
    if not is_module_name(name):
        return None
    here = str(Path.cwd())
    importlib.invalidate_caches()
    if here not in sys.path and PathFinder.find_spec(name.partition(".")[0], [here]):
        sys.path.insert(0, here)  # It stays, so that worker processes find the module too.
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


def refuse_foreign_code(folder: Path, name: str) -> None:
    """People share run folders, so the `name` that one records is checked before it is imported.

    It may lead to an installed package, or to a file of the user's that visibly defines it.
    """
    module, _, member = name.partition(":")
    if module in sys.modules or not is_module_name(module):
        return
    folder, places = folder.resolve(), [str(Path(place).resolve()) for place in ["", *sys.path]]
    for part in module.split("."):
        if not (spec := PathFinder.find_spec(part, places)):
            return
        file, places = Path(spec.origin or ""), list(spec.submodule_search_locations or ())
        for path in (Path(found).resolve() for found in places or [str(file)]):
            if path.is_relative_to(folder) or folder.is_relative_to(path):
                raise UserError(
                    f"{path} lies inside the run folder, or came with it, so no code is loaded "
                    "from it. If you trust that code, move it out"
                )
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    is_script = not places and not any(file.is_relative_to(Path(p).resolve()) for p in libraries)
    if is_script and not _defines(folder, file, member):
        raise UserError(f"{file} doesn't define the task or method {name}, so it is not run")


def _defines(folder: Path, file: Path, member: str) -> bool:
    """Whether a file's text has what --env or --algo asks for. The file is read, and not run."""
    nodes = list(ast.walk(ast.parse(file.read_bytes(), file)))
    for node in nodes:
        if isinstance(node, ast.ClassDef) and node.name == member:
            return bool(node.bases) or "step" in (getattr(line, "name", "") for line in node.body)
        if isinstance(node, ast.ImportFrom) and member in (alias.name for alias in node.names):
            refuse_foreign_code(folder, f"{node.module}:{member}")
            found = getattr(find_module(str(node.module)), member, None)
            return hasattr(found, "reset") or hasattr(found, "config_type")
    # What is left is a Gymnasium id that the file registers, or a module for PettingZoo.
    words = {getattr(node, key, None) for node in nodes for key in ("name", "id", "attr")}
    return ("register" if member else "parallel_env") in words
