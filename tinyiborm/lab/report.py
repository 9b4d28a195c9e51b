"""The scores of one evaluation as a table, for a terminal or for a notebook."""

import math
import textwrap
from html import escape
from typing import Any

Found = dict[str, Any]  # the scores of one policy

NOTES = {  # A note is printed if the entry of that name in the scores is true.
    "cut_off_at": "Some episodes of this table were cut off after {cut_off_at:,} steps: see "
    "--time-limit.",
    "hindsight": "The policy was trained with hindsight: while learning, it judged each action "
    "knowing what its teammates did in the same step. In this test it knows only their earlier "
    "steps.",
    "sampled": "The trained policy samples its actions from the probabilities that it has learned.",
    "partners": "The policy controlled one agent, and a partner the others. The first row is the "
    "mean over the partners.",
    "view": "Your own code was shown the {view} view: see --view.",
    "optimal_move_rate": "Without search, {optimal_move_rate:.1%} of its moves are optimal.",
}
NAVIGATION_KEY = [
    "success: the share of episodes in which the agents reached their targets with no collision.",
    "95% interval: the range in which the true success rate probably lies, given these episodes.",
    "steps over optimal: the steps of the successful episodes, divided by the steps that the "
    "optimal policy needs for them. 1.20 means routes that take 20% longer.",
    "steps, return: the mean length of an episode, and the mean of an agent's total reward.",
    "rank: a hand-written policy, for comparison. It sends agent k to target k.",
    "optimal: a hand-written policy that shares out the targets so that the team arrives soonest.",
]
LINE_WIDTH = 100  # characters


def standing(found: Found) -> str:
    """How the partner with these scores is related to the run's training."""
    if not found["seen"]:
        return "unseen"
    return "changed since training" if found["changed"] else "a training partner"


def _title(scores: Found) -> str:
    title = "{episodes:,} test episodes of {env}"
    if "opponent" in scores:
        title = "{episodes:,} games of {env} against {opponent}"
    elif "agents" in scores:
        title += " with {agents} agents"
    return title.format(**scores)


def _notes(scores: Found) -> list[str]:
    notes = NAVIGATION_KEY.copy() if "steps_over_optimal" in scores else []
    notes += [note.format(**scores) for name, note in NOTES.items() if scores.get(name)]
    if scores.get("competitive"):
        whose = "the learner's" if "partners" in scores else "each one's"
        notes.append(f"The agents compete, so {whose} return is shown, and no sum.")
    elif not scores.get("one_team", True):
        notes.append("The agents' rewards differ. If they are a team, see --interests shared.")
    if not scores.get("beats_random", True):
        score = "success rate" if "random_success_rate" in scores else "return"
        notes.append(f"In these episodes, its {score} is no higher than random play's.")
    if not scores.get("repeatable", True):
        notes.append(
            "The seed doesn't fully determine this task, so runs and tests may not repeat."
        )
    if not scores.get("finished", True):
        how = "diverged after" if scores["diverged"] else "is unfinished: it has done"
        so_far = "{done:,} of {total:,} {unit}".format(**scores["trained"])
        notes.append(f"This run {how} {so_far}. These are the scores of its last checkpoint.")
    return notes


def _cells(found: Found, scores: Found, digits: int, by_agent: bool) -> dict[str, str]:
    """One row of the table, as {column title: text}.

    `found` holds this row's scores. `scores` holds the first row's, which decide the columns.
    """

    def number(value: float | None, form: str = f".{digits}f") -> str:
        return "-" if value is None else format(value, form)

    def interval(name: str, form: str = f".{digits}f") -> str:
        return " to ".join(format(end, form) for end in found[name] or ()) or "-"

    if "wins" in scores:
        return {name: str(found[name]) for name in ("wins", "draws", "losses")}
    row = {"success": f"{found.get('success_rate', 0):.1%}"} if "success_rate" in scores else {}
    if "steps_over_optimal" in scores:
        row["95% interval"] = interval("success_interval", ".1%")
        row["steps over optimal"] = number(found["steps_over_optimal"], ".2f")
        return row | {"steps": f"{found['mean_steps']:.1f}", "return": number(found["mean_return"])}
    if not scores.get("one_team", True):
        row |= {"own return": number(found["own_return"])} if "own_return" in scores else {}
    else:
        title = "team return" if scores["learners"] > 1 else "mean return"
        row |= {title: number(found["team_return"]), "95% interval": interval("team_interval")}
    if by_agent:
        title = "as {}" if "partners" in scores else "{}'s"
        for agent in scores["agent_returns"]:
            row[title.format(agent)] = number(found["agent_returns"].get(agent))
    return row | {"steps": f"{found['mean_steps']:.1f}"}


def _table(name: str, scores: Found) -> list[list[str]]:
    """The column titles, and then a row for the policy, for each partner and for each baseline."""
    rows = [(name, scores)]
    for partner, found in scores.get("partners", {}).items():
        rows.append((f"with {partner} ({standing(found)})", found))
    rows += scores.get("baselines", {}).items()
    each = [list(found.get("agent_returns", {}).values()) for _, found in rows]
    by_agent = not scores.get("one_team", True) or any(len(set(values)) > 1 for values in each)
    returns = [found.get("team_return", 1) for _, found in rows] + sum(each, [])
    # The largest return gets three significant digits, and every return at least two decimals.
    digits = max(2, 2 - math.floor(math.log10(round(max(map(abs, returns)), 12) or 1)))
    cells = [_cells(found, scores, digits, by_agent) | {"policy": label} for label, found in rows]
    return [list(cells[0]), *(list(row.values()) for row in cells)]


def describe(name: str, scores: Found) -> str:
    """What `eval` prints."""
    table = _table(name, scores)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ("  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in table)
    wrapper = textwrap.TextWrapper(LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join([_title(scores), *lines, *map(wrapper.fill, _notes(scores))])


class Scores(Found):
    """The dictionary of scores that `eval --json` prints. A notebook shows it as a table."""

    def _repr_html_(self) -> str:
        rows = ("</td><td>".join(map(escape, row)) for row in _table("this one", self))
        table = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
        notes = "<br>".join(map(escape, _notes(self)))
        return f"<p>{escape(_title(self))}</p><table>{table}</table><p>{notes}</p>"
