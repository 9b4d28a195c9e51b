"""Walks a user's objects as pickle would, and so visits just what an object owns."""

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
PLAIN = (type(None), bool, int, float, str, bytes, tuple)  # Pickle writes these out by itself.


class Walk(pickle.Pickler):
    """Pickles a thing into a digest, and lists the objects that it met on the way.

    Each object is written as a number, and its parts later. So no chain is too long to follow.
    """

    def __init__(self, thing: Any) -> None:
        self.hash = sha256()
        self.write = self.hash.update  # Pickle takes the walk for a file.
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}
        super().__init__(self, protocol=4)
        self.fast = True  # Equal values are then written alike, whether or not they are one object.
        self.dump(thing)
        for found in self.objects:  # The list grows meanwhile.
            self.dump(self.parts(found))

    def digest(self) -> str:
        return self.hash.hexdigest()[:16]

    def persistent_id(self, thing: Any) -> int | None:
        """Pickle asks this of all that it meets, and writes a number in the thing's place."""
        if type(thing) in PLAIN:
            return None
        if id(thing) not in self.numbers:
            self.numbers[id(thing)] = len(self.objects)
            self.objects.append(thing)
        return self.numbers[id(thing)]

    def parts(self, thing: Any) -> Any:
        """What a thing is made of. Code has only its name, since it leads to everything."""
        if isinstance(thing, CODE):
            return thing.__name__
        if isinstance(thing, GENERATOR | io.IOBase):  # Their state is no part of what they are.
            return type(thing).__name__
        if isinstance(thing, np.random.RandomState):
            return (thing._bit_generator,)
        if isinstance(thing, np.dtype):
            return str(thing)
        if type(thing) in (list, dict, bytearray):
            return tuple(thing.items() if isinstance(thing, dict) else thing)
        if isinstance(thing, set | frozenset):  # Their order differs from process to process.
            return tuple(sorted(thing, key=lambda member: Walk(member).digest()))
        return _pickled_parts(thing)


def _pickled_parts(thing: Any) -> Any:
    attributes = tuple(getattr(thing, "__dict__", {}).items())
    try:
        recipe = thing.__reduce_ex__(4)
    except Exception:  # Pickle refuses a lock or a window, for example.
        return type(thing), attributes
    if isinstance(recipe, str):  # It would be looked up by that name.
        return recipe, attributes
    parts = tuple(tuple(part) if isinstance(part, Iterator) else part for part in recipe)
    # Many environments pickle only their constructor's arguments. A logger has a recipe of its
    # own, and so keeps us from following it to every other logger, and from there to a notebook.
    has_own_recipe = type(thing).__reduce__ is not object.__reduce__
    return parts if has_own_recipe else (parts, attributes)
