"""A partner that is the user's own code: a function, a class or an object."""

import re
import sys
from copy import copy, deepcopy
from pathlib import Path
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tinyiborm.common import Array, UserError
from tinyiborm.common.imports import import_named, is_module_name
from tinyiborm.envs.partners import Partner, Seating
from tinyiborm.lab.foreign_code import refuse_foreign_code
from tinyiborm.lab.sources import (
    Hashes,
    hash_of_state,
    hashes_of_code,
    hashes_of_modules,
    is_local,
    short_hash,
)

# A function can't be copied, so playing may change the values in its closure, such as a cache. This
# keeps each function's hash from before it first played.
_state_before_playing: WeakKeyDictionary[FunctionType, str] = WeakKeyDictionary()


def _bound_values(code: Any) -> str:
    """A hash of the values in an object or a closure. A plain function or class gives no hash."""
    if isinstance(code, type | FunctionType) and not is_local(code):
        return ""
    known = _state_before_playing.get(code) if isinstance(code, FunctionType) else None
    return known or hash_of_state(code)


def _module_of(code: Any) -> str:
    """The name of the module that defines the code.

    For a Python script, this is the file's name, whether the file is run or imported.
    """
    module = getattr(code, "__module__", "")
    script = getattr(sys.modules["__main__"], "__file__", module)
    return Path(script).stem if module == "__main__" else module


def without_values(name: str) -> str:
    """The name of an object or a closure, without the hash of its bound values."""
    return re.sub(r"-[0-9a-f]{6}\(\)$", "()", name)


class OwnPartner(Partner):
    """A user's function, class or object, identified by its name and by the values that it holds.

    A run folder holds no code. So a partner that is read from a `folder` has no `code` yet, and
    `loaded` imports it.
    """

    view: Any = None  # the partner's view of the task, if that differs from the learner's view

    def __init__(
        self, name: str, identity: str, version: str = "", folder: Path | None = None
    ) -> None:
        self.name, self.identity, self.version, self.folder = name, identity, version, folder
        self.code: Any = None
        self.hashes: Hashes = {}  # the hashes of the partner's source files and bound values

    @classmethod
    def of(cls, code: Any, name: str = "") -> "OwnPartner":
        """Wrap the user's code. `name` is module:member if she gave a name and not the object."""
        if not callable(getattr(code, "act", code)):
            raise UserError(
                f"a partner is a function, or has act(seen), and {code!r:.60} is neither"
            )
        values, hashes = _bound_values(code), hashes_of_code(code)
        if name:
            partner = cls(name, name)
            hashes |= hashes_of_modules([name.partition(":")[0]])
            hashes |= {f"the partner {name}": values} if values else {}
        else:  # Lambdas, closures and objects may share a name, so their values tell them apart.
            plain = getattr(code, "__name__", type(code).__name__).strip("<>")
            name = f"{plain}-{values[:6]}()" if values else f"{plain}()"
            partner = cls(name, f"{_module_of(code)}:{plain}{values and '-'}{values}")
        partner.code, partner.hashes = code, hashes
        partner.version = short_hash(sorted(map(str, hashes.values())))
        return partner

    @classmethod
    def named(cls, name: str) -> "OwnPartner":
        module, _, member = name.partition(":")
        found = getattr(import_named(module), member, None)
        if found is None:
            raise UserError(f"{module} has no function or class {member}")
        return cls.of(found, name)

    def loaded(self) -> "OwnPartner":
        if not self.folder:
            return self
        if not is_code_name(self.name):
            raise UserError("a run folder holds no code, so pass this partner in --partners again")
        refuse_foreign_code(self.folder, self.name, is_partner=True)
        return self.named(self.name)

    def join(self, kind: Any) -> "OwnPartner":
        joined = copy(self.loaded())
        if isinstance(code := joined.code, FunctionType):
            _state_before_playing[code] = _bound_values(code)
        # Playing may change an object, so a copy plays and the user's original keeps its hash.
        try:
            joined.code = code() if isinstance(code, type) else deepcopy(code)
        except TypeError as error:
            raise UserError(
                f"its class must take no arguments, or the object must allow copying: {error}"
            ) from error
        return joined

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        if hasattr(self.code, "reset"):
            self.code.reset(rng, episodes)

    def act(self, task: Seating, episodes: Array) -> Array:
        seen = task.observe(self.view).of(episodes)
        actions = np.asarray(getattr(self.code, "act", self.code)(seen))
        shape: tuple[int, ...] = seen.own.shape[:2]
        if task.continuous:
            shape, expected = (*shape, task.actions), "numbers from -1 to 1"
            is_valid = actions.dtype.kind in "biuf" and (np.abs(actions) <= 1).all()
        else:
            expected = f"whole numbers from 0 to {task.actions - 1}"
            is_valid = np.isin(actions, range(task.actions)).all()
        if actions.shape != shape or not is_valid:
            first = actions.ravel()[:6].tolist()
            gave = f"actions that begin {first!r:.60}, in the shape {actions.shape}"
            raise UserError(f"it gave {gave}; expected {expected}, in the shape {shape}")
        return actions.astype(np.float32 if task.continuous else int)

    def keep(self, running: Array) -> None:
        if hasattr(self.code, "keep"):
            self.code.keep(running.copy())


def is_code_name(name: str) -> bool:
    """Whether the name has the form module:member."""
    module, _, member = name.partition(":")
    return is_module_name(module) and member.isidentifier() and module != "pretrained"


def label(partners: Any) -> str:
    """A list of partners, as a command line would write it."""
    if not isinstance(partners, list | tuple):
        return label([partners or ""])
    names = (str(p) if isinstance(p, str | Path) else OwnPartner.of(p).name for p in partners)
    return "+".join(names)
