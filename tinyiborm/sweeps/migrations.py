"""How a sweep that an earlier release started goes on."""

import re
from dataclasses import replace

from tinyiborm.experiments.plans import Plan
from tinyiborm.experiments.runs import FORMAT, Run
from tinyiborm.sweeps.grid import Job

OLD_TRAITS = "task.json"  # Format 2 kept one such file for the whole sweep.


def is_retired(run: Run) -> bool:
    """Whether it was swept over a setting that its method has since lost, as dqn has hindsight."""
    swept = re.findall("_(hindsight|lambda1)=", run.folder.name)
    return run.format < FORMAT and any(name not in run.settings for name in swept)


def may_differ_in_task(jobs: list[Job], runs: list[Run]) -> bool:
    """Format 1 let each method keep its own default task."""
    return {job.algo for job in jobs} <= {run.algo for run in runs if run.format == 1}


def as_started(jobs: list[Job], matched: list[tuple[Run, Job]]) -> list[Job]:
    """Defaults have changed between releases. An arm keeps those that it was started with."""
    arms, kinds = {}, {}
    for run, job in matched:
        asked = job.settings | {"seed": run.settings["seed"]}
        # A recorded name is looked up only if the user gave it too, since it could name any code.
        same_env = run.own_task or run.settings.get("env", "navigation") == job.plan.kind.env
        same = same_env and (run.algo, run.own_task) == (job.algo, job.plan.own_task)
        if run.format < FORMAT and same and asked.items() <= run.settings.items():
            arms[job.arm] = Plan.of(run, getattr(job.plan.kind, "task", None))
            kinds[repr(job.plan.kind)] = arms[job.arm].kind

    def plan(job: Job) -> Plan:
        kind = kinds.get(repr(job.plan.kind), job.plan.kind)
        return arms.get(job.arm, replace(job.plan, kind=kind))

    return [job.at_seed(job.config.seed, plan(job)) for job in jobs] if arms else jobs
