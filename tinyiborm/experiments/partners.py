"""The partners that a user can name: a run, a script of the task, or code of her own."""

import os
import re
import sys
from collections.abc import Mapping
from copy import copy, deepcopy
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.common.foreign_code import refuse_foreign_code
from tinyiborm.common.imports import import_named, is_module_name
from tinyiborm.common.sources import (
    Hashes,
    hash_of_state,
    hashes_of_code,
    hashes_of_modules,
    is_local,
    short_hash,
)
from tinyiborm.envs.partners import Partner, ScriptPartner, Seating
from tinyiborm.envs.players import Follower
from tinyiborm.envs.protocol import Policy, peek, sizes
from tinyiborm.experiments.runs import CONFIG, Run, for_playing, put_state


class NoSuchPartner(UserError):
    pass


def digest_of_weights(arrays: Arrays) -> str:
    weights = (array for name, array in arrays.items() if name.startswith("params/"))
    return sha256(b"".join(array.tobytes() for array in weights)).hexdigest()


class RunPartner(Partner):
    """A trained run, known by its weights. It holds them, so its folder may go."""

    def __init__(self, name: str, run: Run, weights: Arrays) -> None:
        self.name, self.run, self.weights = name, run, weights
        self.identity = digest_of_weights(weights)

    @classmethod
    def open(cls, source: str | Path) -> "RunPartner":
        run = Run.open(source)
        return cls(str(source), run, for_playing(run.checkpoint()))

    def join(self, kind: Any) -> "RunPartner":
        from tinyiborm.experiments.plans import Plan  # A plan has partners, so it imports us.

        plan = Plan.of(self.run, kind.handed)
        if plan.kind.env != kind.env:
            raise UserError(f"it was trained on {plan.kind.env}, not on {kind.env}")
        plan.kind = plan.kind.apart() or plan.kind
        put_state(method := plan.assemble(), self.weights, whole=False)
        own_task, joined = plan.kind.test_task(method), copy(self)
        joined.view, joined.sizes = own_task.view, sizes(own_task, peek(own_task))
        joined.follower = Follower(method, own_task)
        plan.close(method)
        return joined

    view: Any
    sizes: str
    follower: Follower

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.follower.player.rng, self.follower.last = rng, None

    def act(self, task: Seating, episodes: Array) -> Array:
        seen = task.observe(self.view).of(episodes)
        if sizes(task, seen) != self.sizes and not self.follower.player.any_team:
            raise UserError(f"its task had {self.sizes}, and this one has {sizes(task, seen)}")
        acted = None if task.acted is None else task.acted[episodes]
        actions = self.follower.respond(seen, task.inner, acted)
        if len(actions) != len(seen.own):
            raise UserError("its policy reads the whole task, and not its own observation alone")
        return actions

    def keep(self, running: Array) -> None:
        self.follower.drop_ended(running)


# A function can't be copied, so playing may change what it encloses, such as a memo.
_state_before_playing: WeakKeyDictionary[FunctionType, str] = WeakKeyDictionary()


def _bound_values(code: Any) -> str:
    """A hash of what an object or a closure holds. A plain function or class holds nothing."""
    if isinstance(code, type | FunctionType) and not is_local(code):
        return ""
    known = _state_before_playing.get(code) if isinstance(code, FunctionType) else None
    return known or hash_of_state(code)


def _module_of(code: Any) -> str:
    """A script's code is the same whether the script is run or imported."""
    module = getattr(code, "__module__", "")
    script = getattr(sys.modules["__main__"], "__file__", module)
    return Path(script).stem if module == "__main__" else module


def without_values(name: str) -> str:
    """The name of an object or a closure, without the hash of its bound values."""
    return re.sub(r"-[0-9a-f]{6}\(\)$", "()", name)


class OwnPartner(Partner):
    """A user's function, class or object, known by its name and its bound values.

    A run folder holds no code. So one that is read from a `folder` has none until it is `loaded`.
    """

    view: Any = None  # what it is shown, if not what the learner is

    def __init__(
        self, name: str, identity: str, version: str = "", folder: Path | None = None
    ) -> None:
        self.name, self.identity, self.version, self.folder = name, identity, version, folder
        self.code: Any = None
        self.hashes: Hashes = {}  # of what it is made from

    @classmethod
    def of(cls, code: Any, name: str = "") -> "OwnPartner":
        """`name` is module:member, if the user named the code and didn't hand it over."""
        if not callable(getattr(code, "act", code)):
            raise UserError(f"a partner is a function, or has act(seen), and {code!r:.60} is not")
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
        if not names_code(self.name):
            raise UserError("a run folder holds no code, so pass this one in --partners again")
        refuse_foreign_code(self.folder, self.name, is_partner=True)
        return self.named(self.name)

    def join(self, kind: Any) -> "OwnPartner":
        joined = copy(self.loaded())
        if isinstance(code := joined.code, FunctionType):
            _state_before_playing[code] = _bound_values(code)
        try:  # The user's own object stays as it is, and so keeps its identity.
            joined.code = code() if isinstance(code, type) else deepcopy(code)
        except TypeError as error:
            raise UserError(f"it must be made with no arguments, or be copied: {error}") from error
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
            gave = f"{actions.ravel()[:6].tolist()!r:.60} at first, in the shape {actions.shape}"
            raise UserError(f"it gave {gave}; expected {expected}, in the shape {shape}")
        return actions.astype(np.float32 if task.continuous else int)

    def keep(self, running: Array) -> None:
        if hasattr(self.code, "keep"):
            self.code.keep(running.copy())


def names_code(name: str) -> bool:
    module, _, member = name.partition(":")
    return is_module_name(module) and member.isidentifier() and module != "pretrained"


def joined(partner: Partner, kind: Any) -> Partner:
    try:
        return partner.join(kind)
    except ValueError as error:
        raise UserError(f"the partner {partner.name} can't play here: {error}") from error


def label(partners: Any) -> str:
    """A list of partners, as a command line would write it."""
    if not isinstance(partners, list | tuple):
        return label([partners or ""])
    names = (str(p) if isinstance(p, str | Path) else OwnPartner.of(p).name for p in partners)
    return "+".join(names)


def _runs_at(name: str) -> list[str]:
    """A sweep's folder stands for all its runs."""
    if name.startswith("pretrained:") or os.path.exists(Path(name, CONFIG)):
        return [name]
    configs = sorted(Path(name).glob(f"*/{CONFIG}")) if os.path.isdir(name) else []
    return [str(path.parent) for path in configs]


def _split(text: str, scripts: Mapping[str, Policy]) -> list[str]:
    """A+B as a list. A + may also be part of a folder's name."""
    pieces, names = text.split("+"), []
    while pieces:
        ends = range(len(pieces), 1, -1)
        end = next((n for n in ends if _runs_at("+".join(pieces[:n]).strip())), 1)
        name, parts = "+".join(pieces[:end]).strip(), [part.strip() for part in pieces[:end]]
        if end > 1 and all(part in scripts or names_code(part) or _runs_at(part) for part in parts):
            raise UserError(f"{name} is both a folder and a list of partners: rename the folder")
        names.append(name)
        pieces = pieces[end:]
    return list(filter(None, names))


def _found(source: Any, scripts: Mapping[str, Policy]) -> list[Partner]:
    if not isinstance(source, str | Path):
        return [source if isinstance(source, Partner) else OwnPartner.of(source)]
    runs = _runs_at(str(source))
    if runs and source in scripts:
        raise UserError(
            f"{source} is both a script and a folder: write ./{source} for the folder, "
            "or rename it to play the script"
        )
    if runs:
        return list(map(RunPartner.open, runs))
    if isinstance(source, str) and source in scripts:
        return [ScriptPartner(source, scripts[source])]
    if names_code(str(source)):
        return [OwnPartner.named(str(source))]
    also = f", nor one of the task's scripts: {', '.join(scripts)}" if scripts else ""
    raise NoSuchPartner(f"{source} is no run, sweep, shipped model or module:name{also}")


def find_partners(sources: Any, scripts: Mapping[str, Policy]) -> list[Partner]:
    """From a list of names, paths and the user's code, or from one of those, or from A+B."""
    if isinstance(sources, str):
        sources = _split(sources, scripts)
    elif not isinstance(sources, list | tuple):
        sources = [] if sources is None else [sources]
    by_name: dict[str, Partner] = {}
    for partner in (each for source in sources for each in _found(source, scripts)):
        if not is_one_partner(by_name.setdefault(partner.name, partner), partner):
            raise UserError(f"two different partners are called {partner.name}: rename one")
    return list(by_name.values())


def is_one_partner(first: Partner, second: Partner) -> bool:
    """Two functions may have one name and the same bound values, and yet be different code."""
    codes = (getattr(getattr(each, "code", None), "__code__", None) for each in (first, second))
    return first.identity == second.identity and next(codes) == next(codes)
