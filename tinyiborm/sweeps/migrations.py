"""How a sweep that an earlier release started goes on."""

import re
from collections.abc import Callable
from dataclasses import replace

from tinyiborm.common.sources import Hashes, hashes_of_modules
from tinyiborm.experiments.plans import Plan, named_modules
from tinyiborm.experiments.pools import POOLS, Pools
from tinyiborm.experiments.provenance import REGISTRATION, TASK_OBJECT, hashes_of_pools
from tinyiborm.experiments.runs import FORMAT, Run
from tinyiborm.sweeps.grid import Job


def swept_names(run: Run) -> list[str]:
    """Up to format 3, only the folder's name said which settings the command had given."""
    return [name for name in run.settings if f"_{name}=" in run.folder.name]


def is_named_for(run: Run, job: Job) -> bool:
    """Those names held every given setting, unless that was too long or could be mistaken."""
    seed = run.settings.get("seed", 0)
    whole = job.words(job.settings | {"seed": seed})
    brief = f"{whole[:50].partition('_seed=')[0]}_{job.digest[:10]}_seed={seed}"
    return run.format <= 3 and run.folder.name in (whole, brief)


def made_from(run: Run, pools: Pools, of_its_arm: Hashes | None) -> Hashes:
    """Before format 5, a run recorded only its partners. All else of the user's is unknown."""
    modules = (name.partition(":")[0] for name in named_modules(run.algo, run.settings))
    names = [*hashes_of_modules(modules), *[TASK_OBJECT] * run.own_task, *(of_its_arm or ())]
    unknown = dict.fromkeys(name for name in names if not name.startswith(REGISTRATION))
    return unknown | hashes_of_pools(pools, run.settings)


def is_retired(run: Run) -> bool:
    """Whether it was swept over a setting that its method has since lost, as dqn has hindsight."""
    swept = re.findall("_(hindsight|lambda1)=", run.folder.name)
    return run.format <= 3 and any(name not in run.settings for name in swept)


def may_differ_in_task(jobs: list[Job], runs: list[Run]) -> bool:
    """Format 1 let each method keep its own default task."""
    return {job.algo for job in jobs} <= {run.algo for run in runs if run.format == 1}


def as_started(
    jobs: list[Job], runs: list[Run], was_asked_alike: Callable[[Run, Job], bool]
) -> list[Job]:
    """Defaults have changed between releases. An arm keeps those that it was started with."""
    plans, kinds = {}, {}
    old_runs = [run for run in runs if run.format < FORMAT]
    for job in {job.arm: job for job in jobs}.values():
        for run in (run for run in old_runs if was_asked_alike(run, job)):
            asked = {k: v for k, v in job.settings.items() if k not in ("seed", *POOLS)}
            # A recorded name is looked up only if the user gave it too: it could name any code.
            same_env = run.own_task or run.settings.get("env", "navigation") == job.plan.kind.env
            same_algo = (run.algo, run.own_task) == (job.algo, job.plan.own_task)
            if same_env and same_algo and asked.items() <= run.settings.items():
                plans[job.arm] = Plan.of(run, job.plan.kind.handed)
                plans[job.arm].asked = job.plan.asked
                plans[job.arm].task_state = job.plan.task_state
                kinds[repr(job.plan.kind)] = plans[job.arm].kind

    def plan(job: Job) -> Plan:
        kind = kinds.get(repr(job.plan.kind), job.plan.kind)
        return plans.get(job.arm, replace(job.plan, kind=kind))

    return [job.at_seed(job.config.seed, plan(job)) for job in jobs] if plans else jobs
