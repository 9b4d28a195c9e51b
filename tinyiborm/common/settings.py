"""Settings: dataclass fields that check themselves, and from which the flags are made."""

import ast
import math
import shlex
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, NamedTuple, get_args, get_type_hints

from tinyiborm.common import UserError


def setting(default: Any, about: str = "", *allowed: Any) -> Any:
    """Declare a setting: a dataclass field that also becomes a flag.

    `about` is the help text. `allowed` is a number's lowest and highest value, or a text's choices.
    """
    return field(default=default, metadata={"about": about, "allowed": allowed})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def literal(text: str) -> Any:
    """Parse the text as a Python literal, or as true or false. Any other text stays a string."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return text


def as_pairs(arguments: dict[str, Any]) -> list[str]:
    """Each argument as NAME=VALUE. Quotes are kept only where they matter, as in N='3'."""
    return [
        f"{name}={value if literal(str(value)) == value else repr(value)}"
        for name, value in arguments.items()
    ]


def as_typed(name: str, value: Any) -> str:
    """A setting in the form that the command line takes."""
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    words = [str(value)]
    # A run records every --env-arg in one dictionary, but a user types a flag for each.
    if name == "env_arg" and isinstance(arguments := literal(str(value)), dict):
        words = as_pairs(arguments)
    return " ".join(f"{flag(name)} {shlex.quote(word)}" for word in words)


def checked(name: str, value: Any, kind: Any, *allowed: Any) -> Any:
    """Return the value as the type `kind`. Refuse a value of another type, or one not `allowed`."""
    if kind in (int, float):
        low, high = allowed or (-math.inf, math.inf)
        number = isinstance(value, Integral if kind is int else Real) and type(value) is not bool
        valid = number and low <= value <= high and abs(value) != math.inf  # A NaN fails too.
        expected = "a whole number" if kind is int else "a number"
        expected += f" from {low:,} to {high:,}" if allowed else ""
    else:
        valid = isinstance(value, kind) and (not allowed or value in allowed)
        expected = " or ".join(allowed) or ("true or false" if kind is bool else "text")
    if not valid:
        raise UserError(f"{flag(name)} must be {expected}, not {value!r}")
    return kind(value)


class Setting(NamedTuple):
    type: type
    default: Any
    about: str
    allowed: tuple[Any, ...]
    optional: bool  # whether the value may be None


def _described(owner: type, declared: Field[Any]) -> Setting:
    """Describe one field of a class of settings.

    A subclass may give a setting a new default without calling `setting`. The help text and the
    range are then inherited.
    """
    hint = get_type_hints(owner)[declared.name]
    optional = type(None) in get_args(hint)
    kind = get_args(hint)[0] if optional else hint
    if kind not in (bool, int, float, str) or declared.default is MISSING:
        name = f"{owner.__name__}.{declared.name}"
        raise UserError(f"{name} must be a bool, int, float or str, with a default")
    inherited = (vars(base).get("__dataclass_fields__", {}) for base in owner.__mro__)
    notes = (each[declared.name].metadata for each in inherited if declared.name in each)
    note: Any = next(filter(None, notes), {})
    about, allowed = note.get("about", ""), note.get("allowed", ())
    return Setting(kind, declared.default, about, allowed, optional or declared.default is None)


@dataclass
class Settings:
    def __post_init__(self) -> None:
        for name, spec in self.settings().items():
            if (value := getattr(self, name)) is not None or not spec.optional:
                setattr(self, name, checked(name, value, spec.type, *spec.allowed))

    @classmethod
    @cache
    def settings(cls) -> dict[str, Setting]:
        if "__dataclass_fields__" not in vars(cls) and cls.__annotations__:
            raise UserError(f"{cls.__name__} needs the @dataclass decorator")
        return {each.name: _described(cls, each) for each in fields(cls) if each.init}

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.settings()}
