"""Finds the partners that a user names: a run, a script of the task, or code of her own."""

import os
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.envs.partners import Partner, Seating
from tinyiborm.envs.players import Follower
from tinyiborm.envs.protocol import Policy, peek, sizes
from tinyiborm.lab.own_partners import OwnPartner, is_code_name
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.runs import CONFIG, Run, digest_of_weights, for_playing, put_state
from tinyiborm.methods.assembly import assemble


class NoSuchPartner(UserError):
    pass


class RunPartner(Partner):
    """A trained run as a partner, identified by its weights.

    The partner holds a copy of the weights, so the run's folder may be deleted.
    """

    view: Any  # `join` sets these three attributes on the copy that it returns.
    sizes: str
    follower: Follower

    def __init__(self, name: str, run: Run, weights: Arrays) -> None:
        self.name, self.run, self.weights = name, run, weights
        self.identity = digest_of_weights(weights)

    @classmethod
    def open(cls, source: str | Path) -> "RunPartner":
        run = Run.open(source)
        return cls(str(source), run, for_playing(run.checkpoint()))

    def join(self, kind: Any) -> "RunPartner":
        plan = Plan.of(self.run, kind.user_task)
        if plan.kind.env != kind.env:
            raise UserError(f"it was trained on {plan.kind.env}, not on {kind.env}")
        its_kind = plan.kind.apart() or plan.kind
        method = assemble(plan.method_type, plan.config, its_kind)
        put_state(method, self.weights, whole=False)
        its_task, joined = its_kind.test_task(method), copy(self)
        joined.view, joined.sizes = its_task.view, sizes(its_task, peek(its_task))
        joined.follower = Follower(method, its_task)
        its_kind.close(its_task)
        return joined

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


def joined(partner: Partner, kind: Any) -> Partner:
    """A copy of the partner that is ready to play this kind of task."""
    try:
        return partner.join(kind)
    except ValueError as error:
        raise UserError(f"the partner {partner.name} can't play here: {error}") from error


def _runs_at(name: str) -> list[str]:
    """The runs that a name stands for: one run, all the runs of a sweep, or none."""
    if name.startswith("pretrained:") or os.path.exists(Path(name, CONFIG)):
        return [name]
    configs = sorted(Path(name).glob(f"*/{CONFIG}")) if os.path.isdir(name) else []
    return [str(path.parent) for path in configs]


def _split(text: str, scripts: Mapping[str, Policy]) -> list[str]:
    """Split A+B into a list of names. A + that is part of a folder's name doesn't split it."""
    pieces, names = text.split("+"), []
    while pieces:
        ends = range(len(pieces), 1, -1)
        end = next((n for n in ends if _runs_at("+".join(pieces[:n]).strip())), 1)
        name, parts = "+".join(pieces[:end]).strip(), [part.strip() for part in pieces[:end]]
        if end > 1 and all(
            part in scripts or is_code_name(part) or _runs_at(part) for part in parts
        ):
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
        return [Partner(source, scripts[source])]
    if is_code_name(str(source)):
        return [OwnPartner.named(str(source))]
    also = f", nor one of the task's scripts: {', '.join(scripts)}" if scripts else ""
    raise NoSuchPartner(f"{source} is not a run, a sweep, a shipped model or a module:name{also}")


def find_partners(sources: Any, scripts: Mapping[str, Policy]) -> list[Partner]:
    """Find the partners in `sources`: a name, a path, the user's code, a list of those, or A+B."""
    if isinstance(sources, str):
        sources = _split(sources, scripts)
    elif not isinstance(sources, list | tuple):
        sources = [] if sources is None else [sources]
    by_name: dict[str, Partner] = {}
    for partner in (each for source in sources for each in _found(source, scripts)):
        if not is_same_partner(by_name.setdefault(partner.name, partner), partner):
            raise UserError(f"two different partners are called {partner.name}: rename one")
    return list(by_name.values())


def is_same_partner(first: Partner, second: Partner) -> bool:
    """Whether the two are the same partner.

    The code is compared too, because different functions may share a name and bound values.
    """
    codes = (getattr(getattr(each, "code", None), "__code__", None) for each in (first, second))
    return first.identity == second.identity and next(codes) == next(codes)
