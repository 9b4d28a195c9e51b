"""`evaluate`: scores a run or a script, alone or with partners.

Each kind of task has its own way to play and score a test: see `Kind.score`.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tinyiborm.adapters.kind import HandedKind, OutsideKind
from tinyiborm.common import EVALUATION, MAX_SEED, UserError, Watch
from tinyiborm.common.settings import checked
from tinyiborm.engine.state import snapshot
from tinyiborm.envs.kind import Kind, refuse_options
from tinyiborm.envs.partners import Partner
from tinyiborm.lab.inputs import load_inputs
from tinyiborm.lab.kinds import find_kind
from tinyiborm.lab.own_partners import OwnPartner, is_code_name
from tinyiborm.lab.partners import (
    RunPartner,
    find_partners,
    joined,
)
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.pools import training_partners_of, training_status
from tinyiborm.lab.report import Scores
from tinyiborm.lab.runs import Run, digest_of_weights, refuse_run_file
from tinyiborm.lab.trained import Trained, load
from tinyiborm.methods.base import MAX_TEST_EPISODES, Method

# Each partner gets a full test. With more partners than this, each gets fewer episodes by default,
# so that the total stays that of this many tests.
FULL_TESTS = 10


def _is_a_run(source: Any, env: str) -> bool:
    """Whether `source` is a run, and neither a script of the task `env` nor a user's partner."""
    if not isinstance(source, str | Path):
        return False
    scripts = find_kind(env).scripts
    if source in scripts or (is_code_name(str(source)) and not Path(source).exists()):
        return False
    if ":" not in str(source) and not Path(source).exists():
        listed = ", ".join(scripts) or "none"
        raise UserError(f"no run at {source}, nor is it a script of --env {env} ({listed})")
    return True


def _with_view(kind: Kind, view: str | None) -> Kind:
    if view and "view" not in kind.settings():
        raise UserError(f"{kind.env} has only one view: leave out --view")
    return replace(kind, view=view) if view else kind  # type: ignore[call-arg]


def _kind_for_script(env: str | None, task: Any, partners: Any) -> Kind:
    """The kind of task for a script.

    A script has no settings for its task. They are taken from the first partner that is a run on
    the task `env`, if there is one.
    """
    if task is not None:
        return HandedKind(task)
    kind_type = find_kind(env or "navigation")
    for partner in find_partners(partners, kind_type.scripts):
        if isinstance(partner, RunPartner) and env and partner.run.settings.get("env") == env:
            return Plan.of(partner.run).kind
    return kind_type(env or "navigation")


@contextmanager
def open_player(
    source: Any,
    seed: int,
    task: Any = None,
    plan: Plan | None = None,
    partners: Any = None,
    env: str | None = None,
    seat: str | int | None = None,
    view: str | None = None,
    agents: int | None = None,
) -> Iterator[tuple[Kind, Any]]:
    """Yield the kind of task and the player, which is a run's method or a script, ready to play.

    Without `partners`, a run plays with its test partners, or else with its training partners. A
    partner that the user wrote is shown `view`, or else the view of the first run that plays.
    """
    checked("seed", seed, int, 0, MAX_SEED)
    with ExitStack() as closing:
        player: Any
        if _is_a_run(source, (env or "navigation") if task is None else ""):
            trained = closing.enter_context(Trained.open(source, task, plan))
            kind, player = trained.plan.kind, trained.method
            if env not in (None, kind.env):
                raise UserError(f"the run was trained on {kind.env}, not on {env}")
            if partners is None:
                its_own = load_inputs(trained.plan, trained.run).test_partners
                player.task.seating.partners = [joined(partner, kind) for partner in its_own]
        else:
            kind = _with_view(plan.kind if plan else _kind_for_script(env, task, partners), view)
            (script,) = find_partners([source], kind.scripts)
            if isinstance(kind, OutsideKind) and not kind.agents and not plan:
                kind.agents = agents
            player = joined(script, kind).as_player(kind.make())
            closing.callback(kind.close, player.task)
        if partners is not None:
            if kind.name == "board games":
                raise UserError("a board game has an --opponent, and no --partners")
            found = find_partners(partners, kind.scripts)
            player.task.seating.partners = [joined(partner, kind) for partner in found]
        if seat is not None:
            if seat != "" and not player.task.seating.partners:
                raise UserError("--seat is the learner's place among partners: add --partners")
            player.task.seating.seat = str(seat)
        if view:
            shown = _with_view(kind, view).make().view
            for partner in player.task.seating.partners:
                if isinstance(partner, OwnPartner):
                    partner.view = shown
        player.rng = np.random.default_rng([seed, EVALUATION, MAX_SEED])
        yield kind, player


def evaluate(
    source: Any,
    episodes: int | None = None,
    seed: int = 0,
    trace: str | Path | None = None,
    opponent: str | None = None,
    task: Any = None,
    watch: Watch = lambda done, total, unit: None,
    plan: Plan | None = None,
    partners: Any = None,
    env: str | None = None,
    seat: str | int | None = None,
    view: str | None = None,
    **options: Any,
) -> Scores:
    """Score a policy on test episodes, which are separate from those of training.

    Args:
        source: A run folder, a shipped model such as "pretrained:iborm", the name of a built-in
            script, or a partner of your own.
        episodes: The number of episodes. The default depends on the task.
        seed: Chooses the episodes.
        trace: On navigation, a file in which to record the episodes as JSON Lines.
        opponent: On a board game, "random", "perfect", "mcts" or a run folder.
        task: The task object, if the run was trained on one. A run folder holds no code.
        watch: Reports progress. It is called as `watch(done, total, unit)`.
        plan: For sweeps, which already hold the run's plan. Leave it out.
        partners: A list of partners. The policy is scored with each of them in turn. The default is
            the run's test partners, or else its training partners.
        env: The task, if `source` is a script or a partner. The default is navigation.
        seat: The name or number of the agent that the policy plays among partners.
        view: On foraging, the view that a partner of your own is shown.
        **options: Changes to navigation, such as `agents=7` or `strangers=True`. `tasks` names a
            file of starting positions to play.

    Returns:
        A dictionary of scores, the same that `eval --json` prints. `mean_return` is the mean over
        episodes and agents, and `mean_steps` is the mean length of an episode. A task that reports
        success adds `success_rate`. Tasks other than navigation add `team_return`, which is the sum
        over agents. Board games have `wins`, `draws` and `losses` instead. A key that ends in
        `_interval` holds a 95% confidence interval. `baselines` holds the scores of scripts or of
        random play, and `partners` holds the scores with each partner.
    """
    if episodes is not None:
        checked("episodes", episodes, int, 1, MAX_TEST_EPISODES)
    if trace:
        refuse_run_file(Path(trace))
    rival = load(opponent) if opponent and Path(opponent, "config.json").exists() else opponent
    arguments = partners, env, seat, view, options.get("agents")
    with open_player(source, seed, task, plan, *arguments) as (kind, player):
        run = Run.open(source) if isinstance(player, Method) else None
        everyone, first_rng_state = player.task.seating.partners, player.rng.bit_generator.state
        if kind.name != "board games":
            refuse_options("is for board games only", opponent=opponent)
        if len(everyone) > 1:
            refuse_options("records the episodes with one partner, not several", trace=trace)
        if run and not options.get("tasks"):
            episodes = episodes or player.config.test_episodes
        if len(everyone) > FULL_TESTS and not options.get("tasks"):
            episodes = episodes or math.ceil(kind.test_episodes * FULL_TESTS / len(everyone))

        def score(*seated: Partner) -> dict[str, Any]:
            player.task.seating.partners = seated
            player.rng.bit_generator.state = first_rng_state
            return kind.score(player, episodes, seed, watch, trace=trace, opponent=rival, **options)

        each = {partner.name: score(partner) for partner in everyone}
        scores = Scores({"env": kind.env} | (_mean(list(each.values())) if each else score()))
    if "view" in kind.settings() and any(
        isinstance(one, OwnPartner) for one in (*everyone, player)
    ):
        scores["view"] = view or kind.values()["view"]
    if each:
        weights = snapshot(player.params, "params") if run else {}
        trained_with = training_partners_of(run, digest_of_weights(weights)) if run else {}
        scores["partners"] = {
            p.name: each[p.name] | training_status(p, trained_with) for p in everyone
        }
    if run:
        scores.update(_about(run, player))
        if "one_team" in scores and scores.get("team_reward") and "team_reward" not in run.guessed:
            # By choosing the team's reward, the user has declared a team.
            scores["one_team"] = True
        scores.update(_against_random_play(scores))
    scores.update({"opponent": str(opponent)} if opponent else {})
    return scores


def _against_random_play(scores: dict[str, Any]) -> dict[str, bool]:
    """Whether the learner scores higher than a random policy does in the learner's place."""
    if "random_success_rate" in scores:
        return {"beats_random": scores["success_rate"] > scores["random_success_rate"]}
    # Opponents in self-play have neither of these scores, so they get no verdict. All of them may
    # improve, and yet none wins more often.
    name = "team_return" if scores.get("one_team", True) else "own_return"
    random = scores.get("baselines", {}).get("random", {})
    return {"beats_random": scores[name] > random[name]} if name in random else {}


def _about(run: Run, method: Method) -> dict[str, Any]:
    """The facts about a run's training that are reported beside its scores."""
    diverged, settings = run.has_diverged(), method.config.values()
    about = {
        "finished": method.done >= method.total and not diverged,
        "diverged": diverged,
        "trained": {"done": int(method.done), "total": method.total, "unit": method.unit},
    }
    about |= {"sampled": True} if method.samples else {}
    about |= {"shown": method.shown} if method.shown else {}
    if hasattr(method.config, "team_reward"):
        about["team_reward"] = method.config.team_reward
    return about | ({"hindsight": settings["hindsight"]} if "hindsight" in settings else {})


def _mean(parts: list[Any]) -> Any:
    """Average several partners' scores entry by entry, through nested dictionaries and lists.

    The ends of a confidence interval are averaged too. The result is at least as wide as the true
    interval of the mean.
    """
    known = [part for part in parts if part is not None]
    if all(part == parts[0] for part in parts) or isinstance(known[0], str):
        return parts[0]
    if isinstance(known[0], bool):
        return all(known)
    if isinstance(known[0], dict):
        names = dict.fromkeys(name for part in known for name in part)
        # Some tasks report success only when it happens, so a missing success rate is 0.
        missing = {"success_rate": 0.0}
        return {name: _mean([(missing | part).get(name) for part in known]) for name in names}
    if isinstance(known[0], list):
        return [_mean(list(column)) for column in zip(*known, strict=True)]
    return fmean(known)
