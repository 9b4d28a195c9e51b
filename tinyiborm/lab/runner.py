"""`train`: starts a run in a folder, or resumes a run."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.common.files import locked
from tinyiborm.lab.building import build
from tinyiborm.lab.curve import CurveTester
from tinyiborm.lab.inputs import Inputs, load_inputs, refuse_unopenable
from tinyiborm.lab.logbook import Logbook, Watcher
from tinyiborm.lab.messages import announcement, progress_watcher
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.pools import save_pools, training_partners_of
from tinyiborm.lab.progress import Progress
from tinyiborm.lab.provenance import changes, made_from
from tinyiborm.lab.runs import CHECKPOINT, FILES, PARTNERS, Run
from tinyiborm.lab.sources import Hashes


class Diverged(UserError):
    """A loss or a weight became NaN or infinite."""


def train(
    algo: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    task: Any = None,
    watch: Watcher | None = None,
    tell: Callable[[str], None] | None = None,
    **settings: Any,
) -> Path:
    """Train a method, and save the run in a folder.

    Args:
        algo: The method's name, or "module:Class" for your own method. The default is "iborm".
        out: The run folder. The default is a new folder under runs/.
        resume: Continue the stopped run in `out`.
        task: A Gymnasium environment, a PettingZoo environment or a `Task`, in place of `env`.
        watch: Replaces the progress bar. It is called as `watch(method, row)` with each new row of
            metrics.
        tell: It is called once before training, with the message that the command prints.
        **settings: Settings of the method and the task, such as `env="CartPole-v1"`, `steps=50_000`
            or `seed=1`. docs/reference/settings.md lists them all.

    Returns:
        The path of the run folder.
    """
    if resume:
        if not out:
            raise UserError("--resume needs --out, the folder of the run")
        run = Run.open(out)
        plan = Plan.to_resume(run, algo, task, **settings)
    else:
        run, plan = None, Plan.make(algo, task, **settings)
    inputs = load_inputs(plan, run)
    with Progress(in_logs=False) as progress:
        return carry_out(plan, inputs, out, resume, watch or progress_watcher(progress), tell)


def carry_out(
    plan: Plan,
    inputs: Inputs,
    out: str | Path | None,
    resume: bool,
    watch: Watcher,
    tell: Callable[[str], None] | None = None,
    hashes: Hashes | None = None,
) -> Path:
    """Build the method, and train it to the end. A bad task fails before anything is written.

    A sweep passes in the `hashes` of the user's files, because a worker may not have those files.
    """
    if not resume:
        refuse_unopenable(plan, inputs, Path(out or "runs/new"))
    method = build(plan, inputs, fresh=not (resume and Path(out or "", CHECKPOINT).exists()))
    with ExitStack() as held, np.errstate(all="ignore"):  # A NaN is reported once, as `Diverged`.
        held.callback(plan.kind.close, method.task)
        folder = Path(out) if out else _claim_folder(plan.algo)
        folder.mkdir(parents=True, exist_ok=True)
        held.enter_context(locked(folder))
        hashes = hashes or made_from(plan, inputs, method.task)
        run = _reopen(folder, hashes) if resume else _start(folder, plan, inputs, hashes)
        tester = held.enter_context(closing(CurveTester(plan, inputs.test_partners)))
        logbook = Logbook(run, method, tester)
        if method.done >= method.total:
            logbook.finish()
            return folder
        # If the partners have changed since the run was started, the run records the new ones too.
        if resume and inputs.trained_with.keys() - (known := training_partners_of(run, "")).keys():
            save_pools(run, inputs.pools, inputs.trained_with | known)
        if tell:
            tell("\n".join(announcement(plan, method, logbook.is_mid_rollout)))
        try:
            logbook.drive(watch)
        except FloatingPointError as error:
            _keep_last_good_rollout(run, plan, inputs, method.done)
            raise Diverged(
                f"{error} after {method.done} {method.unit}; {folder} keeps its last "
                "good checkpoint. Try a lower --learning-rate"
            ) from error
    return folder


def _claim_folder(algo: str) -> Path:
    """Make the first free folder runs/ALGO-N.

    `mkdir` fails if the folder exists, so two commands that start together get different folders.
    """
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (folder := Path("runs", f"{algo.rpartition(':')[2]}-{number}")).mkdir()
            break
    return folder


def _start(folder: Path, plan: Plan, inputs: Inputs, hashes: Hashes) -> Run:
    if any((folder / name).exists() for name in FILES if name != PARTNERS):
        raise UserError(f"{folder} holds a run: add --resume, or choose another --out")
    run = Run(folder, plan.algo, plan.settings, plan.own_task, made_from=hashes)
    if any(inputs.pools.values()) or inputs.trained_with:
        save_pools(run, inputs.pools, inputs.trained_with)
    run.write_config()
    return run


def _reopen(folder: Path, hashes: Hashes) -> Run:
    """Open a run that resumes, and say which of its source files and inputs have changed."""
    run = Run.open(folder)
    then = run.made_from or {}
    if changed := [name for name in changes(then, hashes) if then[name]]:
        print(f"Changed since {folder} was started: {', '.join(changed)}.", file=sys.stderr)
    return run


def _keep_last_good_rollout(run: Run, plan: Plan, inputs: Inputs, failed_after: int) -> None:
    again = build(plan, inputs, fresh=False)
    with closing(CurveTester(plan, inputs.test_partners)) as tester:
        Logbook(run, again, tester).keep_last_good_rollout(failed_after)
    plan.kind.close(again.task)
