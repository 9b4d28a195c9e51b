"""A run's two pools of partners, and whom it has met. Its folder keeps them in partners.npz."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tinyiborm.common import Arrays
from tinyiborm.common.files import read_arrays, write_arrays
from tinyiborm.envs.partners import Partner, ScriptPartner
from tinyiborm.envs.protocol import Policy
from tinyiborm.experiments import migrations
from tinyiborm.experiments.partners import OwnPartner, RunPartner
from tinyiborm.experiments.runs import PARTNERS, Run

POOLS = ("partners", "test_partners")

Pools = dict[str, list[Partner]]  # by the setting that names each


def save_pools(run: Run, pools: Pools, met: set[str]) -> None:
    """`met` holds the identity of every partner that the run's weights have trained with."""
    arrays: Arrays = {}
    entries: list[dict[str, Any]] = []
    for pool, partners in pools.items():
        for partner in partners:
            entry: dict[str, Any] = {"pool": pool, "name": partner.name}
            if isinstance(partner, RunPartner):
                entry["run"] = partner.run.record()
                arrays |= {f"{len(entries)}/{name}": v for name, v in partner.weights.items()}
            elif isinstance(partner, OwnPartner):
                entry["code"] = partner.identity
            entries.append(entry | {"weights": len(entries)})
    about = json.dumps({"met": sorted(met), "partners": entries})
    write_arrays(run.folder / PARTNERS, arrays | {"about": np.array(about)})


def kept_pools(run: Run, scripts: Mapping[str, Policy]) -> Pools:
    pools: Pools = {pool: [] for pool in POOLS}
    if not (run.folder / PARTNERS).exists():
        return pools
    arrays = read_arrays(run.folder / PARTNERS)
    about = json.loads(arrays.pop("about").item())
    weights: dict[int, Arrays] = {}
    for key, array in arrays.items():
        number, _, name = key.partition("/")
        weights.setdefault(int(number), {})[name] = array
    for entry in migrations.current_partners(about, run.settings):
        name = entry["name"]
        if "run" in entry:
            its_run = Run.parse(run.folder, entry["run"])
            pools[entry["pool"]].append(RunPartner(name, its_run, weights[entry["weights"]]))
        elif "code" in entry or name not in scripts:
            pools[entry["pool"]].append(OwnPartner(name, None, entry.get("code", ""), run.shared))
        else:
            pools[entry["pool"]].append(ScriptPartner(name, scripts[name]))
    return pools


def met_by(run: Run, own_identity: str) -> set[str]:
    """Those whom a run has trained with. In self-play, that includes itself."""
    met = set() if run.settings.get("partners") else {own_identity}
    if (run.folder / PARTNERS).exists():
        about = read_arrays(run.folder / PARTNERS, "about")["about"]
        met.update(json.loads(about.item())["met"])
    return met


def are_the_same(ours: list[Partner], kept: list[Partner]) -> bool:
    """Format 3 kept no identity for a user's function, so any function passes for that one."""
    return len(ours) == len(kept) and all(
        one.identity == other.identity or (isinstance(one, OwnPartner) and not other.identity)
        for one, other in zip(ours, kept, strict=True)
    )
