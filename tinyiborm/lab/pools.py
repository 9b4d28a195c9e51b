"""A run's training partners and test partners, which its folder keeps in partners.npz.

A pool is the list of partners that one setting names.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tinyiborm.common import Arrays
from tinyiborm.common.files import read_arrays, write_arrays
from tinyiborm.envs.partners import Partner
from tinyiborm.envs.protocol import Policy
from tinyiborm.lab.own_partners import OwnPartner, without_values
from tinyiborm.lab.partners import RunPartner
from tinyiborm.lab.plans import POOLS
from tinyiborm.lab.runs import PARTNERS, Run

Pools = dict[str, list[Partner]]  # "partners" or "test_partners" -> that pool
TrainedWith = dict[str, str]  # the identity of each training partner -> its version during training


def save_pools(run: Run, pools: Pools, trained_with: TrainedWith) -> None:
    """`trained_with` holds every partner that the run's weights have trained with."""
    arrays: Arrays = {}
    entries: list[dict[str, Any]] = []
    for pool, partners in pools.items():
        for partner in partners:
            entry: dict[str, Any] = {"pool": pool, "name": partner.name}
            if isinstance(partner, RunPartner):
                entry["run"] = partner.run.record()
                arrays |= {f"{len(entries)}/{name}": v for name, v in partner.weights.items()}
            elif isinstance(partner, OwnPartner):
                entry |= {"identity": partner.identity, "version": partner.version}
            entries.append(entry | {"weights": len(entries)})
    # The file's key for the training partners is "met".
    about = json.dumps({"met": trained_with, "partners": entries})
    write_arrays(run.folder / PARTNERS, arrays | {"about": np.array(about)})


def kept_pools(run: Run, scripts: Mapping[str, Policy]) -> Pools:
    """The pools that a run has saved in its folder."""
    pools: Pools = {pool: [] for pool in POOLS}
    entries = run.partner_notes()["partners"]
    weights: dict[str, Arrays] = {}
    for key, array in read_arrays(run.folder / PARTNERS).items() if entries else ():
        number, _, name = key.partition("/")
        weights.setdefault(number, {})[name] = array
    for entry in entries:
        name = entry["name"]
        if "run" in entry:
            its_run = Run.parse(run.folder, entry["run"])
            pools[entry["pool"]].append(RunPartner(name, its_run, weights[str(entry["weights"])]))
        elif "identity" in entry or name not in scripts:
            identity, version = entry.get("identity", name), entry.get("version", "")
            pools[entry["pool"]].append(OwnPartner(name, identity, version, run.shared))
        else:
            pools[entry["pool"]].append(Partner(name, scripts[name]))
    return pools


def training_partners_of(run: Run, own_identity: str) -> TrainedWith:
    """The partners that a run has trained with. In self-play, the run is its own partner."""
    trained_with = {} if run.settings.get("partners") else {own_identity: ""}
    return trained_with | run.partner_notes()["met"]


def training_status(partner: Partner, trained_with: TrainedWith) -> dict[str, bool]:
    """Whether a run has trained with the partner, and whether the partner has changed since."""
    # An old run may have no record of a partner's identity. The partner's name is then used.
    version = trained_with.get(partner.identity, trained_with.get(without_values(partner.name)))
    return {"seen": version is not None, "changed": version not in (None, "", partner.version)}


def are_the_same(ours: list[Partner], kept: list[Partner]) -> bool:
    return [each.identity for each in ours] == [each.identity for each in kept]


def can_replace(ours: list[Partner], kept: list[Partner]) -> bool:
    """Whether a run may resume with `ours` in place of the partners that it has `kept`.

    Editing a partner's code may change its bound values, and so its identity. An edited partner is
    still accepted if it has the same name.
    """

    def is_edited(one: Partner, other: Partner) -> bool:
        same_name = without_values(one.name) == without_values(other.name)
        return same_name and one.version != other.version

    return len(ours) == len(kept) and all(
        one.identity == other.identity or is_edited(one, other)
        for one, other in zip(ours, kept, strict=True)
    )
