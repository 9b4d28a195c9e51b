"""Scores a run or a scripted policy. How is up to its kind of task."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tinyiborm.common import MAX_SEED, UserError
from tinyiborm.common.settings import checked
from tinyiborm.envs import find_kind
from tinyiborm.envs.kind import Kind, Watch
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.envs.navigation.scripted import SCRIPTED
from tinyiborm.experiments.plans import Plan
from tinyiborm.experiments.runs import Trained, load, refuse_run_file

MAX_EPISODES = 100_000


@contextmanager
def open_player(
    source: str | Path, task: Any = None, plan: Plan | None = None
) -> Iterator[tuple[Kind, Any, dict[str, Any]]]:
    """The kind of task, who plays it, and how far that one's training got."""
    if source in SCRIPTED:
        if task is not None:
            raise UserError(f"the scripted policy {source} plays navigation only")
        yield NavigationKind(), source, {}
        return
    if ":" not in str(source) and not Path(source).exists():
        raise UserError(f"no run at {source}, nor is it one of {', '.join(SCRIPTED)}")
    with Trained.open(source, task, plan) as trained:
        method, settings = trained.method, trained.plan.settings
        about = {
            "finished": method.done >= method.total and not trained.diverged,
            "diverged": trained.diverged,
            "trained": {"done": int(method.done), "total": method.total, "unit": method.unit},
        }
        hindsight = {"hindsight": settings["hindsight"]} if "hindsight" in settings else {}
        yield trained.plan.kind, method, about | hindsight


def evaluate(
    source: str | Path,
    episodes: int | None = None,
    seed: int = 0,
    trace: str | Path | None = None,
    opponent: str | None = None,
    task: Any = None,
    watch: Watch = lambda done, total, unit: None,
    plan: Plan | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Act greedily on tasks that training never draws, and return what `eval --json` prints.

    `source` is a run folder, pretrained:NAME or a scripted policy's name. `options` are those of
    navigation, and `tasks`. `task` is for a run on a task object of your own. A caller that holds
    the run's `plan` may pass it, so that nothing is looked up by name.
    """
    checked("seed", seed, int, 0, MAX_SEED)
    if episodes is not None:
        checked("episodes", episodes, int, 1, MAX_EPISODES)
    if trace:
        refuse_run_file(Path(trace))
    rival = load(opponent) if opponent and Path(opponent, "config.json").exists() else opponent
    with open_player(source, task, plan) as (kind, player, about):
        scores = kind.score(player, episodes, seed, watch, trace=trace, opponent=rival, **options)
    return {"env": kind.env} | scores | about | ({"opponent": str(opponent)} if opponent else {})


def describe(name: str, scores: dict[str, Any]) -> str:
    """What `eval` prints."""
    text = find_kind(scores["env"]).describe(name, scores)
    if "hindsight" in scores:
        title, _, table = text.partition("\n")
        text = f"{title}; trained with{'' if scores['hindsight'] else 'out'} hindsight\n{table}"
    if not scores.get("finished", True):
        how = "diverged" if scores["diverged"] else "is unfinished: it was stopped"
        so_far = "{done:,} of {total:,} {unit}".format(**scores["trained"])
        text += f"\nThis run {how} after {so_far}. These are the scores of its last checkpoint."
    return text
