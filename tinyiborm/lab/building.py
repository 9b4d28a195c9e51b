"""The third step toward a run: build its method, ready for the first update."""

from tinyiborm.common import Arrays, UserError
from tinyiborm.envs.partners import Partner, Seating
from tinyiborm.envs.returns import random_play
from tinyiborm.lab.inputs import Inputs
from tinyiborm.lab.partners import joined
from tinyiborm.lab.plans import POOLS, Plan
from tinyiborm.lab.runs import put_state
from tinyiborm.methods.assembly import assemble
from tinyiborm.methods.base import Method

# Each partner costs one call at every step. So each rollout uses at most this many of them.
PARTNERS_AT_ONCE = 8


def build(plan: Plan, inputs: Inputs, fresh: bool = True) -> Method:
    """Build the method on its task, and seat its partners.

    `fresh` is false for a resumed run. The caller then loads the checkpoint into the method.
    """
    method = assemble(plan.method_type, plan.config, plan.kind)
    if fresh:
        plan.kind.check_new_run(method.task.unwrapped, method.config)
        if inputs.start:
            _take_weights(method, inputs.start)
        method.task.measure(inherits=bool(inputs.start))
    seating = method.task.seating
    partners, testers = (
        [joined(partner, plan.kind) for partner in inputs.pools.get(pool, ())] for pool in POOLS
    )
    if seating.seat and not partners + testers:
        raise UserError("--seat is the learner's place among partners: add --partners")
    for partner in partners + testers:
        _try_out(partner, seating)
    seating.partners, seating.most_at_once = partners, PARTNERS_AT_ONCE
    method.task.start_learning()
    return method


def _take_weights(method: Method, start: Arrays) -> None:
    """Copy what another run has learned. The step count, replay and optimiser start anew."""
    learned = {name: array for name, array in start.items() if "/" in name}
    try:
        if missing := {f"params/{name}" for name in method.params} - learned.keys():
            raise ValueError(f"it has no {min(missing)}")
        put_state(method, {name: array.copy() for name, array in learned.items()}, whole=False)
    except ValueError as error:
        source = method.config.start_from
        raise UserError(f"--start-from {source} doesn't fit this run: {error}") from error


def _try_out(partner: Partner, seating: Seating) -> None:
    """Play at random with a partner, so that a partner that doesn't fit fails before training.

    One step is enough, unless the task has action masks, which the partner has to obey too.
    """
    seating.partners = [partner]
    list(random_play(seating, seed=0, budget=200 if seating.masked else 1))
