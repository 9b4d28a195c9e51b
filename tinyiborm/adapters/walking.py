"""Visits a user's object and everything that it holds, as pickle would, and hashes it all."""

import io
import pickle
import random
from collections.abc import Iterator
from hashlib import sha256
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

CODE = type | FunctionType | ModuleType
GENERATOR = np.random.BitGenerator | random.Random
PLAIN = (type(None), bool, int, float, str, bytes, tuple)  # Pickle writes these types directly.


class Walk(pickle.Pickler):
    """Pickles an object into a hash, and lists in `objects` all the objects that it reaches.

    Each object is first written as a number, and its parts are written later. This avoids
    recursion, so a long chain of objects can't exceed Python's recursion limit.
    """

    def __init__(self, thing: Any) -> None:
        self.hash = sha256()
        self.write = self.hash.update  # Pickle writes to this object as if it were a file.
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}
        super().__init__(self, protocol=4)
        # In fast mode, equal values are written alike, whether or not they are the same object.
        self.fast = True
        self.dump(thing)
        for found in self.objects:  # The list grows during the loop.
            self.dump(self.parts(found))

    def digest(self) -> str:
        return self.hash.hexdigest()[:16]

    def persistent_id(self, thing: Any) -> int | None:
        """Pickle calls this for every object, and writes the returned number in its place."""
        if type(thing) in PLAIN:
            return None
        if id(thing) not in self.numbers:
            self.numbers[id(thing)] = len(self.objects)
            self.objects.append(thing)
        return self.numbers[id(thing)]

    def parts(self, thing: Any) -> Any:
        """The parts of an object.

        A class, a function or a module gives only its name. Following its references would reach
        the whole program.
        """
        if isinstance(thing, CODE):
            return thing.__name__
        # The state of a random generator or an open file changes with use, so it is left out.
        if isinstance(thing, GENERATOR | io.IOBase):
            return type(thing).__name__
        if isinstance(thing, np.random.RandomState):
            return (thing._bit_generator,)
        if isinstance(thing, np.dtype):
            return str(thing)
        if type(thing) in (list, dict, bytearray):
            return tuple(thing.items() if isinstance(thing, dict) else thing)
        if isinstance(thing, set | frozenset):  # A set's order differs from process to process.
            return tuple(sorted(thing, key=lambda member: Walk(member).digest()))
        return _pickled_parts(thing)


def _pickled_parts(thing: Any) -> Any:
    """The parts that pickle would save of an object, and usually its attributes too."""
    attributes = tuple(getattr(thing, "__dict__", {}).items())
    try:
        reduced = thing.__reduce_ex__(4)
    except Exception:  # Pickle refuses a lock or a window, for example.
        return type(thing), attributes
    if isinstance(reduced, str):  # Pickle would save only this global name.
        return reduced, attributes
    parts = tuple(tuple(part) if isinstance(part, Iterator) else part for part in reduced)
    # Many environments pickle only their constructor's arguments, so the attributes are added. But
    # a class with its own `__reduce__` is trusted. A logger is one: its attributes lead to every
    # other logger, and from there to a whole notebook.
    has_own_reduce = type(thing).__reduce__ is not object.__reduce__
    return parts if has_own_reduce else (parts, attributes)
