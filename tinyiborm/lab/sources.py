"""Hashes of the user's own source files, which show whether a file was edited. No file is run."""

import ast
import linecache
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from tinyiborm.adapters.walking import Walk

Hashes = dict[str, str | None]  # None stands for code whose source can't be found.

DEFINITIONS = ast.FunctionDef | ast.ClassDef | ast.Lambda


def short_hash(value: Any) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:16]


@cache
def is_installed(file: Path) -> bool:
    """Whether the file belongs to tinyiborm, to Python, or to a package that pip has installed."""
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    libraries.append(str(Path(__file__).parents[1]))
    if any(file.resolve().is_relative_to(Path(library).resolve()) for library in libraries):
        return True
    return any(
        f"\n{file.relative_to(folder).as_posix()}," in "\n" + record.read_text("utf-8")
        for folder in file.parents
        for record in folder.glob("*.dist-info/RECORD")
    )


def _definitions(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The outermost functions, classes and lambdas among these nodes."""
    for node in nodes:
        yield from (
            [node] if isinstance(node, DEFINITIONS) else _definitions(ast.iter_child_nodes(node))
        )


def _syntax_tree(source: str | bytes) -> ast.Module:
    """Parse a file, and drop the parts whose changes shouldn't count as an edit.

    Those parts are docstrings, and the `if __name__ == "__main__":` block except for the functions
    and classes that it defines.
    """
    tree = ast.parse(source)
    body: list[Any] = []
    for line in tree.body:
        if isinstance(line, ast.If) and ast.unparse(line.test) == "__name__ == '__main__'":
            body += [*_definitions(line.body), *line.orelse]
        else:
            body.append(line)
    tree.body = body
    for node in ast.walk(tree):
        documented = isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef)
        if documented and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
        if isinstance(node, ast.JoinedStr):  # Python 3.12 may put empty text into an f-string.
            node.values = [part for part in node.values if getattr(part, "value", None) != ""]
    return tree


def _hash_of_tree(tree: ast.Module) -> str:
    """A hash of a syntax tree that is the same in every version of Python.

    `ast.dump` won't do, because new versions add fields to the nodes. Empty fields are skipped.
    """

    def outline(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(outline, value))
        return type(value).__name__ if isinstance(value, ast.AST) else value

    nodes = (ast.iter_fields(node) for node in ast.walk(tree))
    return short_hash([[(k, outline(v)) for k, v in node if v not in (None, [])] for node in nodes])


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """The modules that a file may import, including the imports inside functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # A relative import has no meaning outside a package.
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _files(module: str) -> Iterator[Path]:
    """The user's files that importing a module runs: each parent package's, then the module's."""
    first, *rest = module.split(".")
    if first in sys.modules:
        loaded = getattr(sys.modules[first], "__dict__", {})
        file, places = loaded.get("__file__"), loaded.get("__path__")
    elif spec := first.isidentifier() and find_spec(first):
        file, places = spec.origin, spec.submodule_search_locations
    else:
        return
    for part in [*rest, ""]:
        if file and Path(file).is_file():
            if is_installed(Path(file)):
                return
            yield Path(file)
        if not (part and places and (spec := PathFinder.find_spec(part, list(places)))):
            return
        file, places = spec.origin, spec.submodule_search_locations


def _relative(file: Path, module: str) -> Path:
    """The file's path, relative to the folder from which `module` is imported."""
    package = module.partition(".")[0]
    above = (folder.parent for folder in file.parents if folder.name == package)
    is_in_package = file.name == "__init__.py" or ("." in module and file.stem != package)
    return file.relative_to(next(above, file.parent) if is_in_package else file.parent)


def hashes_of_modules(modules: Iterable[str]) -> Hashes:
    """Hash the user's files for these modules, and all of her files that they import in turn."""
    found: Hashes = {}
    waiting = list(modules)
    for module in waiting:  # The list grows during the loop.
        for file in _files(module):
            if (path := _relative(file, module)).as_posix() in found:
                continue
            try:
                tree = _syntax_tree(file.read_bytes())
            except (SyntaxError, ValueError):  # The file may be a compiled extension.
                found[path.as_posix()] = short_hash(file.read_bytes())
            else:
                found[path.as_posix()] = _hash_of_tree(tree)
                waiting += _imports(tree, ".".join(path.parent.parts))
    return found


def _module_of(code: type | FunctionType) -> str:
    """A class from a compiled extension, such as one of Box2D's, may name no module."""
    return getattr(code, "__module__", None) or ""


def _has_no_file(code: type | FunctionType) -> bool:
    """Whether the code was typed into a notebook or at Python's prompt."""
    script = getattr(sys.modules["__main__"], "__file__", "")
    return _module_of(code) == "__main__" and not Path(script).is_file()


def _hashes_of_cells(code: type | FunctionType) -> Hashes:
    """Hash the notebook cells that define the code.

    A notebook keeps the text of its cells in `linecache`. Python's prompt keeps no text, so the
    hash of code that was typed there is None.
    """
    members = vars(code).values() if isinstance(code, type) else [code]
    cells = (each.__code__.co_filename for each in members if isinstance(each, FunctionType))
    texts = ["".join(linecache.getlines(cell)) for cell in dict.fromkeys(cells)]
    name = f"the source of {code.__name__}"
    if not any(texts):
        return {name: None}
    trees = [_syntax_tree(text) for text in texts]
    imported = hashes_of_modules(module for tree in trees for module in _imports(tree, ""))
    definitions = [node for tree in trees for node in _definitions(tree.body)]
    return imported | {name: _hash_of_tree(ast.Module(definitions, []))}  # type: ignore[arg-type]


class _WalkWithBoundValues(Walk):
    """A walk that also visits the default arguments and closures of the user's local functions."""

    def parts(self, thing: Any) -> Any:
        if not isinstance(thing, type | FunctionType):
            return super().parts(thing)
        if not (_has_no_file(thing) or any(_files(_module_of(thing)))):
            return thing.__name__, getattr(thing, "__wrapped__", None)
        if isinstance(thing, type):
            members = [v for k, v in vars(thing).items() if not k.startswith("_") or callable(v)]
            return thing.__name__, thing.__bases__, members if is_local(thing) else None
        if not is_local(thing):
            return thing.__name__
        enclosed = []
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # The closure's variable hasn't been set yet.
                enclosed.append(cell.cell_contents)
        return name_of(thing), thing.__defaults__, thing.__kwdefaults__, enclosed


def is_local(code: type | FunctionType) -> bool:
    """Whether the code is a lambda or was defined in a function, and so has no unique name."""
    return "<" in code.__qualname__


def name_of(function: FunctionType) -> Any:
    """A function's name. A lambda has none, so the names and constants in its body are used."""
    if function.__name__ != "<lambda>":
        return function.__name__
    return function.__code__.co_names, function.__code__.co_consts


def hash_of_state(thing: Any) -> str:
    """A hash of everything that an object holds. Code counts only by its name and bound values."""
    return _WalkWithBoundValues(thing).digest()


def hashes_of_code(*things: Any) -> Hashes:
    """Hash the user's files that define these objects, or any class or function that they hold."""
    found: Hashes = {}
    modules = set()
    for each in _WalkWithBoundValues(things).objects:
        if isinstance(each, ModuleType):
            modules.add(each.__name__)
        elif isinstance(each, type | FunctionType):
            modules.add(_module_of(each))
            found |= _hashes_of_cells(each) if _has_no_file(each) else {}
    return dict(sorted((found | hashes_of_modules(modules)).items()))
