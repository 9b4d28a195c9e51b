"""The second step toward a run: load the partners and the weights that its settings name."""

from dataclasses import dataclass
from pathlib import Path

from tinyiborm.common import Arrays, UserError
from tinyiborm.common.settings import flag
from tinyiborm.envs.partners import Partner
from tinyiborm.lab.foreign_code import refuse_foreign_code
from tinyiborm.lab.own_partners import is_code_name, label
from tinyiborm.lab.partners import NoSuchPartner, RunPartner, find_partners
from tinyiborm.lab.plans import POOLS, Plan, named_modules
from tinyiborm.lab.pools import Pools, TrainedWith, can_replace, kept_pools, training_partners_of
from tinyiborm.lab.runs import CHECKPOINT, Run, digest_of_weights, for_playing


@dataclass(frozen=True)
class Inputs:
    """Everything that a run reads from other folders.

    A plan and its inputs are enough to train on a worker that can't see those folders.
    """

    pools: Pools
    start: Arrays  # the weights of --start-from, if the run has no checkpoint yet
    trained_with: (
        TrainedWith  # the run's training partners, and those of the run that it starts from
    )

    @property
    def partners(self) -> list[Partner]:
        return self.pools.get("partners", [])

    @property
    def test_partners(self) -> list[Partner]:
        return self.pools.get("test_partners") or self.partners


def load_inputs(plan: Plan, run: Run | None = None) -> Inputs:
    """Load the partners and the starting weights that a plan names.

    `run` is given if the run already exists. Its folder holds copies of its partners, which are
    used unless the user names the partners again and they can still be found.
    """
    kept: Pools = kept_pools(run, plan.kind.scripts) if run else {}
    start: Arrays = {}
    trained_with: TrainedWith = {}
    if plan.config.start_from and not (run and (run.folder / CHECKPOINT).exists()):
        source = Run.open(plan.config.start_from)
        start = for_playing(source.checkpoint())
        trained_with = training_partners_of(source, digest_of_weights(start))
        kept = kept or kept_pools(source, plan.kind.scripts)
    pools = {pool: kept.get(pool, []) for pool in POOLS if pool in plan.settings}
    for pool, sources in plan.given_pools.items():
        try:
            pools[pool] = find_partners(sources, plan.kind.scripts)
        except NoSuchPartner:
            if not run or run.settings.get(pool) != label(sources):
                raise
        if run and not can_replace(pools[pool], kept[pool]):
            raise UserError(
                f"{label(sources) or 'none'} is not the {flag(pool)} that {run.folder} has, or "
                "has changed since. Leave that flag out to resume, or choose another --out"
            )
    trained_with |= {partner.identity: partner.version for partner in pools.get("partners", ())}
    return Inputs(pools, start, trained_with)


def refuse_unopenable(plan: Plan, inputs: Inputs, folder: Path) -> None:
    """Refuse to start a run that names code which `eval` would later refuse to import."""
    names = [(name, False) for name in named_modules(plan.algo, plan.kind.values())]
    for partner in (each for pool in inputs.pools.values() for each in pool):
        if isinstance(partner, RunPartner):
            modules = named_modules(partner.run.algo, partner.run.settings)
            names += [(name, False) for name in modules]
        elif is_code_name(partner.name):
            names.append((partner.name, True))
    for name, is_partner in names:
        try:
            refuse_foreign_code(folder, name, is_partner)
        except UserError as error:
            raise UserError(f"a run in {folder} could not be opened again: {error}") from error
