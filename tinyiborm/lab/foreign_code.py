"""Checks each module name that a run folder records, before the module is imported.

People share run folders, and opening one must not run arbitrary code. So a name may refer only to
an installed package, or to a file of the user's whose source visibly defines a task, a method or a
partner of that name. The user's files are parsed here, and never run.
"""

import ast
import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from tinyiborm.common import UserError
from tinyiborm.common.imports import is_module_name
from tinyiborm.lab.sources import is_installed


def refuse_foreign_code(
    folder: Path, name: str, is_partner: bool = False, trust_imported: bool = False
) -> None:
    """Raise an error unless `name` is safe to import.

    `name` is a module or module:member, as recorded by the run or the sweep in `folder`.
    """
    module, _, member = name.partition(":")
    if not is_module_name(module) or module == "__main__":
        return
    if trust_imported and module in sys.modules:  # The user has already imported the module.
        return
    spec = _find(folder.resolve(), module)
    if (
        spec
        and (is_partner or not _is_installed(spec))
        and not _defines(folder, module, member, is_partner)
    ):
        sort = "partner" if is_partner else "task or method"
        raise UserError(
            f"{_place(spec)} doesn't visibly define the {sort} {name}, so it is not run"
        )


def _place(spec: ModuleSpec) -> Path:
    return Path(spec.origin or next(iter(spec.submodule_search_locations or ()))).resolve()


def _is_installed(spec: ModuleSpec) -> bool:
    return is_installed(_place(spec))


def _find(folder: Path, module: str) -> ModuleSpec | None:
    """Find a module without importing it, or return None. Refuse code that came with the run."""
    places, spec = [str(Path(place).resolve()) for place in ["", *sys.path]], None
    for part in module.split("."):
        package, spec = spec, PathFinder.find_spec(part, places)
        if not spec:
            # Trying to import the missing module would still run its package's __init__.py.
            if package and package.origin and not _is_installed(package):
                raise UserError(f"there is no module {module}, so {_place(package)} is not run")
            return None
        places = list(spec.submodule_search_locations or ())
        for path in (Path(found).resolve() for found in places or [str(spec.origin)]):
            if path.is_relative_to(folder) or folder.is_relative_to(path):
                raise UserError(
                    f"{path} lies inside the run folder, or came with it, so no code is loaded "
                    "from it. If you trust that code, move it away from the run's folder"
                )
    return spec


def _looks_suitable(node: ast.AST, is_partner: bool) -> bool:
    """Whether a class or a function looks like a partner, or else like a task or a method."""
    if isinstance(node, ast.ClassDef):
        methods = {getattr(line, "name", "") for line in node.body}
        return bool(node.bases or methods & ({"act", "__call__"} if is_partner else {"step"}))
    return is_partner and isinstance(node, ast.FunctionDef | ast.Lambda) and bool(node.args.args)


def _defines(
    folder: Path, module: str, member: str, is_partner: bool, trail: tuple[str, ...] = ()
) -> bool:
    """Whether the module's source defines `member`, or imports it from a module that does.

    `trail` lists the modules whose imports led here, so that circular imports end.
    """
    spec = _find(folder.resolve(), module) if module not in trail else None
    if spec and _is_installed(spec):  # A run may name an installed module, so importing it is safe.
        found = getattr(importlib.import_module(module), member or "parallel_env", None)
        is_task_or_method = hasattr(found, "reset") or hasattr(found, "config_type")
        return hasattr(found, "act") if is_partner else is_task_or_method or not member
    if not spec or not str(spec.origin).endswith(".py"):
        return False
    nodes = list(ast.walk(ast.parse(_place(spec).read_bytes(), str(spec.origin))))
    wanted = [member] if member else ["parallel_env", "raw_env"]
    fit = {getattr(node, "name", "") for node in nodes if _looks_suitable(node, is_partner)}
    for node in nodes:
        if not member and getattr(node, "name", getattr(node, "id", "")) in wanted:
            return True  # The module defines a PettingZoo environment.
        if isinstance(node, ast.Assign) and member in map(ast.unparse, node.targets):
            # The member may be built from a fitting class or function.
            parts = list(ast.walk(node.value))
            if any(getattr(p, "id", None) in fit or _looks_suitable(p, is_partner) for p in parts):
                return True
        if isinstance(node, ast.ImportFrom) and member:
            names = [a.name for a in node.names if (a.asname or a.name) in (member, "*")]
            depth = node.level - bool(spec.submodule_search_locations)
            package = module.rsplit(".", depth)[:1] if node.level else []
            source = ".".join(filter(None, [*package, node.module]))
            for name in (name.replace("*", member) for name in names):
                if _defines(folder, source, name, is_partner, (*trail, module)):
                    return True
    return bool(member) and (member in fit or (not is_partner and _registers(spec, member)))


def _registers(spec: ModuleSpec, member: str) -> bool:
    """Whether the member could be a Gymnasium id that the file or its package registers."""
    file = _place(spec)
    for path in file.parent.rglob("*.py") if spec.submodule_search_locations else [file]:
        text = path.read_bytes()
        is_an_id = not member.isidentifier() or member.encode() in text
        if is_an_id and b"register" in text:
            calls = (node.func for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
            if any(ast.unparse(call).rpartition(".")[2] == "register" for call in calls):
                return True
    return False
