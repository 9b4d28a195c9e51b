"""What a run is made from besides its settings: source files, weights and the user's objects.

No program can tell whether a change to one of these alters a result. So a run records a hash of
each, and the user decides what to do when a hash differs.
"""

from typing import Any

from tinyiborm.adapters.factories import registered_spec
from tinyiborm.adapters.kind import OutsideKind
from tinyiborm.common.settings import flag
from tinyiborm.lab.inputs import Inputs
from tinyiborm.lab.own_partners import OwnPartner
from tinyiborm.lab.partners import RunPartner
from tinyiborm.lab.plans import Plan, named_modules
from tinyiborm.lab.pools import Pools
from tinyiborm.lab.runs import Run, digest_of_weights
from tinyiborm.lab.sources import (
    Hashes,
    hash_of_state,
    hashes_of_code,
    hashes_of_modules,
    short_hash,
)

REGISTRATION, TASK_OBJECT = "the registration of ", "the task object"


def hashes_of_pools(pools: Pools, settings: dict[str, Any]) -> Hashes:
    return {
        f"{flag(pool)} {settings[pool]}": short_hash([each.identity for each in partners])
        for pool, partners in pools.items()
        if partners
    }


def _registration(env: str) -> Hashes:
    """Hashes of a Gymnasium id's registration.

    Any script may register an id, so the hashes of the environment's files may miss its arguments.
    """
    if not (spec := registered_spec(env)):
        return {}
    maker = spec.entry_point
    files = hashes_of_modules([maker.partition(":")[0]]) if isinstance(maker, str) else {}
    return files | {REGISTRATION + env: hash_of_state((maker, spec.kwargs, spec.max_episode_steps))}


def _outside_object(plan: Plan, task: Any) -> Any:
    """The user's environment or `Task`, from inside the env checker. None for a built-in task."""
    if not isinstance(plan.kind, OutsideKind):
        return None
    checker = task.unwrapped
    return checker.adapter.pool[0].env if checker.adapter else checker.inner


def made_from(plan: Plan, inputs: Inputs, task: Any) -> Hashes:
    """The hashes that a run records, each under a name that the user will recognise.

    `task` is the task that was built from the plan.
    """
    found: Hashes = {}
    names = named_modules(plan.algo, plan.settings)
    for partner in (each for pool in inputs.pools.values() for each in pool):
        if isinstance(partner, RunPartner):
            names += named_modules(partner.run.algo, partner.run.settings)
        elif isinstance(partner, OwnPartner):
            found |= partner.loaded().hashes
    found |= hashes_of_modules(name.partition(":")[0] for name in names)
    found |= hashes_of_code(plan.method_type, _outside_object(plan, task))
    found = dict(sorted(found.items())) | _registration(plan.kind.env)
    if plan.own_task:
        found[TASK_OBJECT] = plan.task_state
    if inputs.start:
        found[f"--start-from {plan.config.start_from}"] = digest_of_weights(inputs.start)
    return found | hashes_of_pools(inputs.pools, plan.settings)


def unrecorded(run: Run, pools: Pools, arm_hashes: Hashes | None) -> Hashes:
    """The hashes of an old run that recorded none.

    Its partners' hashes can be computed from the copies in its folder. The hashes of the user's
    code are None, which means unknown.
    """
    modules = (name.partition(":")[0] for name in named_modules(run.algo, run.settings))
    names = [*hashes_of_modules(modules), *[TASK_OBJECT] * run.own_task, *(arm_hashes or ())]
    unknown = dict.fromkeys(name for name in names if not name.startswith(REGISTRATION))
    return unknown | hashes_of_pools(pools, run.settings)


def changes(then: Hashes, now: Hashes) -> list[str]:
    """The names that both records have, and whose hashes differ or are unknown."""
    return [name for name in then if name in now and (then[name] != now[name] or not now[name])]
