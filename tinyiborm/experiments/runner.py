"""`train`: starts a run in a folder, or takes one up again."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.common.files import locked
from tinyiborm.common.settings import as_typed, flag
from tinyiborm.experiments.logbook import Logbook, Watcher
from tinyiborm.experiments.plans import Plan
from tinyiborm.experiments.runs import CHECKPOINT, FILES, PRETRAINED, Run


class Diverged(UserError):
    """A loss or a weight stopped being a number."""


def _plan_to_resume(out: str | Path | None, algo: str | None, task: Any, **given: Any) -> Plan:
    if not out:
        raise UserError("--resume needs --out, the folder of the run")
    run = Run.open(out)
    if run.folder.parent == PRETRAINED:
        raise UserError(f"{out} has no replay or optimiser, and can't be resumed")
    if task is not None and not run.own_task:
        raise UserError(f"{out} was not started on a task of your own")
    plan = run.plan(task)
    saved = {"algo": plan.algo} | plan.settings
    if "env_arg" in given and "env_arg" in saved:  # which can be written in several ways
        given["env_arg"] = Plan.exact(plan.algo, task, plan.settings | given).settings["env_arg"]
    for name, value in ({"algo": algo or plan.algo} | given).items():
        if value != (was := saved.get(name)):
            how = f"no {flag(name)}" if was in (None, "") else as_typed(name, was)
            raise UserError(f"{out} was started with {how}, and --resume can't change that")
    return plan


def _claim_folder(algo: str) -> Path:
    """Making the folder is the claim, so two commands that start together get one each."""
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (folder := Path("runs", f"{algo.rpartition(':')[2]}-{number}")).mkdir()
            break
    return folder


def carry_out(
    plan: Plan,
    out: str | Path | None,
    resume: bool = False,
    watch: Watcher | None = None,
    tell: Callable[[Plan], None] | None = None,
) -> Path:
    """Train to the end of the plan. Bad settings and bad tasks fail before anything is written."""
    method = plan.build(fresh=not (resume and Path(out or "", CHECKPOINT).exists()))
    try:
        run = Run(
            Path(out) if out else _claim_folder(plan.algo), plan.algo, plan.settings, plan.own_task
        )
        run.folder.mkdir(parents=True, exist_ok=True)
        with locked(run.folder), np.errstate(all="ignore"):  # NaN is reported once, below
            if not resume:
                if any((run.folder / name).exists() for name in FILES):
                    raise UserError(
                        f"{run.folder} holds a run: add --resume, or choose another --out"
                    )
                run.write_config()
            logbook = Logbook(run, method)
            if method.done < method.total:
                if tell:
                    tell(plan)
                try:
                    logbook.drive(watch)
                except FloatingPointError as error:
                    Logbook(run, plan.method_type(plan.config, method.task)).keep_last_good_round(
                        method.done
                    )
                    raise Diverged(
                        f"{error} after {method.done} {method.unit}; {run.folder} keeps its last "
                        "good checkpoint. Try a lower --learning-rate"
                    ) from error
    finally:
        plan.kind.close(method.task)
    return run.folder


def train(
    algo: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    task: Any = None,
    watch: Watcher | None = None,
    tell: Callable[[Plan], None] | None = None,
    **settings: Any,
) -> Path:
    """Train a method (IBORM by default) into a run folder, and return the folder.

    `settings` are the command's flags. `task` is a task object of your own, in place of `env`.
    `tell(plan)` is called before training, and `watch(method, row)` with each new row of metrics.
    """
    if resume:
        plan = _plan_to_resume(out, algo, task, **settings)
    else:
        plan = Plan.make(algo or "iborm", task, **settings)
    return carry_out(plan, out, resume, watch, tell)
