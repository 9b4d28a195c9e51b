"""Partners as data: found by their names, and kept in the folder of a run that needs them."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Arrays, UserError
from tinyiborm.common.files import read_arrays, write_arrays
from tinyiborm.experiments.runs import CONFIG, PARTNERS, Run, for_playing

Functions = dict[str, Callable]  # a user's own partners, by name


@dataclass
class Guest:
    """A run with its weights. Without a run, it is the script or the function of that name."""

    name: str
    run: Run | None = None
    weights: Arrays = field(default_factory=dict)

    @classmethod
    def of_run(cls, source: str | Path) -> "Guest":
        run = Run.open(source)
        return cls(str(source), run, for_playing(run.checkpoint()))

    def marks(self) -> set[str]:
        """Digests that identify it after a move or a copy: of its weights, and of its settings.

        The run's length is left out, so that all stages of one training count as one partner.
        """
        if not self.run:
            return {self.name}
        apart = ("episodes", "steps", "test_episodes", "test_partners")
        settings = sorted(item for item in self.run.settings.items() if item[0] not in apart)
        weights = b"".join(v.tobytes() for k, v in self.weights.items() if k.startswith("params/"))
        recipe = repr((self.run.algo, settings)).encode()
        return {sha256(recipe).hexdigest(), sha256(weights).hexdigest()}


def as_text(partners: Any, functions: Functions) -> str:
    """A list of partners as A+B. A user's functions are added to `functions`."""
    names = []
    for partner in partners if isinstance(partners, list | tuple) else [partners or ""]:
        if callable(partner):
            name = f"{getattr(partner, '__name__', type(partner).__name__)}()"
            while functions.setdefault(name, partner) is not partner:  # Lambdas share a name.
                name = name.replace("()", "_()")
            partner = name
        names.append(str(partner))
    return "+".join(names)


def _split(text: str) -> list[str]:
    """At each +, unless that is part of a folder's name."""
    pieces, names = text.split("+"), []
    while pieces:
        ends = range(len(pieces), 1, -1)
        end = next((n for n in ends if os.path.isdir("+".join(pieces[:n]))), 1)
        names.append("+".join(pieces[:end]).strip())
        pieces = pieces[end:]
    return list(dict.fromkeys(filter(None, names)))


def find_guests(text: str, scripts: Iterable[str]) -> list[Guest]:
    """From A+B. A sweep's folder stands for all its runs."""
    guests = []
    for name in _split(text):
        if name in scripts or name.endswith("()"):
            guests.append(Guest(name))
        elif name.startswith("pretrained:") or Path(name, CONFIG).exists():
            guests.append(Guest.of_run(name))
        elif configs := sorted(Path(name).glob(f"*/{CONFIG}")):
            guests += [Guest.of_run(path.parent) for path in configs]
        else:
            also = f", nor one of the task's scripts: {', '.join(scripts)}" if scripts else ""
            raise UserError(f"{name} is no run, sweep or shipped model{also}")
    return guests


@dataclass
class Company:
    """All that a run knows of partners. It is kept in partners.npz."""

    pools: dict[str, list[Guest]] = field(default_factory=dict)  # by the text that names each
    met: set[str] = field(default_factory=set)  # the marks of all that its weights trained with

    def save(self, folder: Path) -> None:
        arrays: Arrays = {}
        about: dict[str, Any] = {"met": sorted(self.met), "guests": []}
        for text, pool in self.pools.items():
            for guest in pool:
                arrays |= {f"{len(about['guests'])}/{k}": v for k, v in guest.weights.items()}
                about["guests"].append([text, guest.name, guest.run and guest.run.record()])
        write_arrays(folder / PARTNERS, arrays | {"about": np.array(json.dumps(about))})

    @classmethod
    def read(cls, folder: Path) -> "Company":
        if not (folder / PARTNERS).exists():
            return cls()
        arrays = read_arrays(folder / PARTNERS)
        about = json.loads(arrays.pop("about").item())
        company, guests = cls(met=set(about["met"])), []
        for text, name, record in about["guests"]:
            guests.append(Guest(name, record and Run.parse(folder, record)))
            company.pools.setdefault(text, []).append(guests[-1])
        for key, array in arrays.items():
            number, _, name = key.partition("/")
            guests[int(number)].weights[name] = array
        return company


def met_by(guest: Guest) -> set[str]:
    """The marks of every partner that it trained with. In self-play, that is itself."""
    if not guest.run:
        return set()
    in_self_play = not guest.run.settings.get("partners")
    return Company.read(guest.run.folder).met | (guest.marks() if in_self_play else set())
