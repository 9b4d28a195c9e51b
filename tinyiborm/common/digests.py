"""Digests of a user's code and all that it uses, by which an edit shows. Comments don't count."""

import dis
import importlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tinyiborm.common.walking import Walk

INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def _is_users(module: Any) -> bool:
    """Whether the module of this name is neither ours nor an installed one. Nothing is imported."""
    package = str(module or "__main__").partition(".")[0]
    if package in {"tinyiborm", *sys.stdlib_module_names}:
        return False
    if package in sys.modules:
        file = vars(sys.modules[package]).get("__file__")
    else:
        file = (spec := find_spec(package)) and spec.origin
    return not (file or "").startswith(INSTALLED)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions and comprehensions inside it."""
    yield from (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _used(function: FunctionType) -> dict[str, Any]:
    """By name, the globals that a function mentions, and what it imports while it runs."""
    scope, used = function.__globals__, {}
    instructions = list(_instructions(function.__code__))
    for place, instruction in enumerate(instructions):
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in scope:
            used[f"{scope.get('__name__')}.{name}"] = scope[name]
        elif instruction.opname == "IMPORT_NAME":
            dots, members = (each.argval for each in instructions[place - 2 : place])
            with suppress(ImportError):  # The function may never get that far.
                name = resolve_name("." * dots + name, scope.get("__package__"))
                if _is_users(name):
                    module = importlib.__import__(name, fromlist=members or ["__name__"])
                    found = {f"{name}.{each}": vars(module).get(each) for each in members or ()}
                    used |= found or {name: module}
    return used


def _enclosed(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Its variable hasn't been set yet.
            yield cell.cell_contents


class _CodeWalk(Walk):
    """Also reads the user's code. What that uses by name is left in `named`, for another walk."""

    def __init__(self, thing: Any) -> None:
        self.named: dict[str, Any] = {}
        super().__init__(thing)

    def parts(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):
            return thing.co_code, thing.co_names, thing.co_consts
        if isinstance(thing, property):
            return thing.fget, thing.fset
        if isinstance(thing, staticmethod | classmethod):
            return (thing.__func__,)
        if isinstance(thing, FunctionType):
            attributes = tuple(vars(thing).items())  # A decorator keeps its function among these.
            if not _is_users(thing.__globals__.get("__name__")):
                return thing.__name__, vars(thing).get("__wrapped__")
            self.named |= _used(thing)
            defaults = thing.__defaults__, thing.__kwdefaults__
            return thing.__code__, defaults, tuple(_enclosed(thing)), attributes
        if isinstance(thing, type) and _is_users(thing.__module__):
            self.name_members(thing.__name__, thing)
            self.named[f"{thing.__name__}.__bases__"] = thing.__bases__
        if isinstance(thing, ModuleType) and _is_users(thing.__name__):
            self.name_members(thing.__name__, thing)
        return super().parts(thing)

    def name_members(self, prefix: str, owner: Any) -> None:
        members = {
            name: member
            for name, member in vars(owner).items()
            if isinstance(member, FunctionType) or not name.startswith("__")
        }
        self.named |= {f"{prefix}.{name}": member for name, member in members.items()}
        self.named[f"{prefix}.__dict__"] = tuple(sorted(members))


def digests(thing: Any) -> dict[str, str]:
    """A digest of each function, class member and constant that a thing leads to, by its name.

    The thing's own digest has the name "".
    """
    found: dict[str, str] = {}
    waiting, walked = [("", thing)], set()
    for name, member in waiting:  # The list grows meanwhile.
        walk = _CodeWalk(member)
        found[name] = found.get(name, "") + walk.digest()  # Two classes may share a name.
        for other, value in walk.named.items():
            key = other, value if other.endswith("__dict__") else id(value)
            if key not in walked:
                walked.add(key)
                waiting.append((other, value))
    return found


def identity(thing: Any) -> str:
    """One digest of it all. It doesn't depend on the name of the file that holds the code."""
    return Walk(tuple(digests(thing).values())).digest()
