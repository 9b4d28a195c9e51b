"""The partners that a user can name: a run, a script of the task, or code of her own."""

import os
from collections.abc import Mapping
from copy import copy, deepcopy
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.common.digests import identity
from tinyiborm.common.foreign_code import refuse_foreign_code
from tinyiborm.common.imports import import_named, is_module_name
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
        actions = self.follower.respond(seen, task.inner)
        if len(actions) != len(seen.own):
            raise UserError("its policy reads the whole task, and not its own observation alone")
        return actions

    def keep(self, running: Array) -> None:
        self.follower.drop_ended(running)


class OwnPartner(Partner):
    """A user's function, class or object, known by its code and by what that encloses.

    A run folder holds no code. So one that is read from a `folder` has only its name.
    """

    def __init__(self, name: str, code: Any, identity: str, folder: Path | None = None) -> None:
        self.name, self.code, self.identity, self.folder = name, code, identity, folder

    @classmethod
    def of(cls, code: Any, name: str = "") -> "OwnPartner":
        if not callable(getattr(code, "act", code)):
            raise UserError(f"a partner is a function, or has act(seen), and {code!r:.60} is not")
        digest = identity(code)
        if not name:  # Lambdas, closures and objects may share a name, so theirs tell them apart.
            plain = getattr(code, "__name__", type(code).__name__).strip("<>")
            is_unique = getattr(code, "__qualname__", None) == plain
            name = f"{plain}()" if is_unique else f"{plain}-{digest[:6]}()"
        return cls(name, code, digest)

    @classmethod
    def named(cls, name: str) -> "OwnPartner":
        module, _, member = name.partition(":")
        found = getattr(import_named(module), member, None)
        if found is None:
            raise UserError(f"{module} has no function or class {member}")
        return cls.of(found, name)

    def join(self, kind: Any) -> "OwnPartner":
        if self.folder:
            if not names_code(self.name):
                raise UserError("a run folder holds no code, so pass this one in --partners again")
            refuse_foreign_code(self.folder, self.name, is_partner=True)
            return self.named(self.name).join(kind)
        try:  # The user's own object stays as it is, and so keeps its identity.
            player = self.code() if isinstance(self.code, type) else deepcopy(self.code)
        except TypeError as error:
            raise UserError(f"it must be made with no arguments, or be copied: {error}") from error
        return OwnPartner(self.name, player, self.identity)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        if hasattr(self.code, "reset"):
            self.code.reset(rng, episodes)

    def act(self, task: Seating, episodes: Array) -> Array:
        seen = task.observe().of(episodes)
        actions = np.asarray(getattr(self.code, "act", self.code)(seen))
        if actions.shape != seen.own.shape[:2] or not np.isin(actions, range(task.actions)).all():
            raise UserError(
                f"it gave {actions!r:.60}; expected whole numbers from 0 to {task.actions - 1}, "
                f"in the shape {seen.own.shape[:2]}"
            )
        return actions.astype(int)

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
        if by_name.setdefault(partner.name, partner).identity != partner.identity:
            raise UserError(f"two different partners are called {partner.name}: rename one")
    return list(by_name.values())
