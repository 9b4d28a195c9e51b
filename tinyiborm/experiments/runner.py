"""`train`: starts a run in a folder, or takes one up again."""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.common.files import locked
from tinyiborm.common.progress import Progress
from tinyiborm.common.settings import as_typed, flag
from tinyiborm.common.sources import Hashes, hash_of_state
from tinyiborm.envs.kind import BOARD_GAME
from tinyiborm.experiments.curve import CurveTester
from tinyiborm.experiments.logbook import NEW_EPISODES, Logbook, Watcher
from tinyiborm.experiments.plans import Plan
from tinyiborm.experiments.pools import POOLS, met_by, save_pools
from tinyiborm.experiments.provenance import changes, made_from
from tinyiborm.experiments.runs import CHECKPOINT, FILES, PARTNERS, PRETRAINED, Run
from tinyiborm.methods.base import Method, Row

HEADLINES = {
    "success": "  training success {:.1%}",
    "own_return": "  the learner's training return {:.3g}",
    "team_return": "  training return {:.3g}",
    "score_vs_rollouts": "  score {:.1%}",
}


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
    plan = Plan.of(run, task)
    plan.task_state = hash_of_state(task)
    saved = {"algo": plan.algo} | plan.settings
    plan.asked = {pool: given.pop(pool) for pool in POOLS if pool in given and pool in saved}
    # Some settings can be written in several ways, so compare them in the form that a plan keeps.
    asked = Plan.exact(plan.algo, task, plan.settings | {k: given[k] for k in given if k in saved})
    given = {name: asked.settings.get(name, value) for name, value in given.items()}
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


def progress_watcher(progress: Progress) -> Watcher:
    recent: deque[float] = deque(maxlen=30)

    def watch(method: Method, row: Row) -> None:
        name = next((name for name in HEADLINES if name in row), "")
        if not math.isnan(row.get(name, math.nan)):
            recent.append(row[name])
        note = HEADLINES[name].format(fmean(recent)) if recent else ""
        progress.show(method.done, method.total, method.unit, note)

    return watch


def _start_folder(folder: Path, plan: Plan, hashes: Hashes) -> Run:
    if any((folder / name).exists() for name in FILES if name != PARTNERS):
        raise UserError(f"{folder} holds a run: add --resume, or choose another --out")
    run = Run(folder, plan.algo, plan.settings, plan.own_task, made_from=hashes)
    if any(plan.gather().values()) or plan.met:
        save_pools(run, plan.gather(), plan.met)
    run.write_config()
    return run


def _reopen_folder(folder: Path, hashes: Hashes) -> Run:
    run = Run.open(folder)
    then = run.made_from or {}
    if changed := [name for name in changes(then, hashes) if then[name]]:
        print(f"Changed since {folder} was started: {', '.join(changed)}.", file=sys.stderr)
    return run


def _keep_last_good_round(run: Run, plan: Plan, failed_after: int) -> None:
    again = plan.build(fresh=False)
    with closing(CurveTester(plan)) as tester:
        Logbook(run, again, tester).keep_last_good_round(failed_after)
    plan.close(again)


def _conditions(plan: Plan, method: Method) -> Iterator[str]:
    """What each agent is paid and shown, which no score reveals."""
    for name in method.seating.left_out:
        yield f"The observation's {name!r} is text, which a network can't read, so it is left out."
    if method.needs == BOARD_GAME:
        return
    own, behaviour = (plan.kind.apart() or plan.kind).sample
    if own.shape[1] > 1:
        is_shared = getattr(plan.config, "team_reward", False)
        reward = "the team's summed reward" if is_shared else "its own reward"
        yield f"Each agent learns from {reward}."
    if behaviour.size and method.shown:
        yield f"Of its teammates' behaviour, an agent is shown {method.shown}."
    if method.seating.alone:
        yield "This task's episodes play otherwise beside others, so each is played alone."


def carry_out(
    plan: Plan,
    out: str | Path | None,
    resume: bool,
    watch: Watcher,
    tell: Callable[[Plan], None] | None = None,
) -> Path:
    """Train to the end of the plan. Bad settings and bad tasks fail before anything is written."""
    plan.gather(Run.open(out) if out and resume else None)
    if not resume:
        plan.refuse_unopenable(Path(out or "runs/new"))
    method = plan.build(fresh=not (resume and Path(out or "", CHECKPOINT).exists()))
    with ExitStack() as held, np.errstate(all="ignore"):  # A NaN is reported once, as `Diverged`.
        held.callback(plan.close, method)
        folder = Path(out) if out else _claim_folder(plan.algo)
        folder.mkdir(parents=True, exist_ok=True)
        held.enter_context(locked(folder))
        hashes = plan.made_from or made_from(plan, method.seating.bare)
        run = _reopen_folder(folder, hashes) if resume else _start_folder(folder, plan, hashes)
        logbook = Logbook(run, method, held.enter_context(closing(CurveTester(plan))))
        if method.done >= method.total:
            logbook.finish()
            return folder
        if resume and plan.met.keys() - (met := met_by(run, "")).keys():  # Its partners changed.
            save_pools(run, plan.gather(), plan.met | met)
        if tell:
            plan.notes = [*_conditions(plan, method), *[f"{NEW_EPISODES}."] * logbook.is_mid_round]
            tell(plan)
        try:
            logbook.drive(watch)
        except FloatingPointError as error:
            _keep_last_good_round(run, plan, method.done)
            raise Diverged(
                f"{error} after {method.done} {method.unit}; {folder} keeps its last "
                "good checkpoint. Try a lower --learning-rate"
            ) from error
    return folder


def train(
    algo: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    task: Any = None,
    watch: Watcher | None = None,
    tell: Callable[[Plan], None] | None = None,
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
        tell: It is called once before training, with the plan that holds the run's settings.
        **settings: Settings of the method and the task, such as `env="CartPole-v1"`, `steps=50_000`
            or `seed=1`. docs/reference/settings.md lists them all.

    Returns:
        The path of the run folder.
    """
    if resume:
        plan = _plan_to_resume(out, algo, task, **settings)
    else:
        plan = Plan.make(algo, task, **settings)
    with Progress(in_logs=False) as progress:
        return carry_out(plan, out, resume, watch or progress_watcher(progress), tell)
