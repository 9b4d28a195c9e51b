"""What `train` tells a user: the conditions of a run as it starts, and then its progress."""

import math
from collections import deque
from collections.abc import Iterator
from statistics import fmean

from tinyiborm.common.settings import as_typed
from tinyiborm.envs.kind import BOARD_GAME
from tinyiborm.lab.logbook import NEW_EPISODES, Watcher
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.progress import Progress
from tinyiborm.methods.base import Method, Row

HEADLINE_SETTINGS = ("episodes", "steps", "games", "history", "partners", "seat", "start_from")
HEADLINES = {
    "success": "  training success {:.1%}",
    "own_return": "  the learner's training return {:.3g}",
    "team_return": "  training return {:.3g}",
    "score_vs_rollouts": "  score {:.1%}",
}


def progress_watcher(progress: Progress) -> Watcher:
    recent: deque[float] = deque(maxlen=5)  # The bar shows the mean of the last few rollouts.

    def watch(method: Method, row: Row) -> None:
        name = next((name for name in HEADLINES if name in row), "")
        if not math.isnan(row.get(name, math.nan)):
            recent.append(row[name])
        note = HEADLINES[name].format(fmean(recent)) if recent else ""
        progress.show(method.done, method.total, method.unit, note)

    return watch


def announcement(plan: Plan, method: Method, is_mid_rollout: bool) -> Iterator[str]:
    """The lines that `train` prints first, beginning with the task, length and partners."""
    kind, settings = plan.kind, plan.settings
    chosen = [name for name, spec in kind.settings().items() if settings[name] != spec.default]
    names = dict.fromkeys(["env", "agents", "view", *chosen, *HEADLINE_SETTINGS])
    flags = [as_typed(name, settings[name]) for name in names if settings.get(name)]
    yield f"Training {plan.algo} with {' '.join(flags)} --seed {plan.config.seed}"
    yield "The run's config.json lists all its settings."
    yield from _conditions(plan, method)
    if is_mid_rollout:
        yield f"{NEW_EPISODES}."
    if caveat := plan.config.caveat(kind):
        yield f"Warning: {caveat}"


def _conditions(plan: Plan, method: Method) -> Iterator[str]:
    """Lines on how each agent is rewarded and what it observes, which its score doesn't reveal."""
    for name in method.task.left_out:
        yield f"The observation's {name!r} is text, which a network can't read, so it is left out."
    if method.needs == BOARD_GAME:
        return
    own, behaviour = (plan.kind.apart() or plan.kind).sample
    if own.shape[1] > 1:
        is_shared = getattr(plan.config, "team_reward", False)
        reward = "the team's summed reward" if is_shared else "its own reward"
        yield f"Each agent learns from {reward}."
    if behaviour.size and method.shown:
        yield f"Extra input about teammates' behaviour, beside the observation: {method.shown}."
    if method.task.alone:
        yield "Copies of this task affect each other, so episodes are played one at a time."
