"""Learning curves of runs, and of a sweep's arms with bands over their seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.experiments.runs import CONFIG, Run, load
from tinyiborm.plots.canvas import legend_below, panels, plain, save
from tinyiborm.plots.comparisons import BAND_KEY, Band, draw_band, over_seeds
from tinyiborm.sweeps.folder import arms_in, saved_result

GIVEN_SLOT = "given the teammate's slot, nats\n(the critic's value on training batches)"
TITLES = {
    "success": "Success rate in training",
    "mean_return": "Episode return",
    "worst_return": "Episode return of the worst-off agent",
    "mean_steps": "Steps in an episode",
    "td_loss": "TD loss",
    "cross_entropy": "Classifier's cross-entropy",
    "mi_observation": f"I(observation; z) {GIVEN_SLOT}",
    "mi_action": f"I(z; action) {GIVEN_SLOT}",
    "rate": "Rate, nats\n(an upper bound on I(observation; z))",
    "score_vs_random": "Bare network's score against random play",
    "score_vs_rollouts": "Bare network's score against\nrollout search (16 simulations)",
    "gate_score": "New network's score against the best",
}
HEADLINES = ("success", "mean_return", "score_vs_rollouts")  # all that several tasks have room for
MOST_ARMS = 40

Arms = dict[tuple[str, str], list[Arrays]]  # (task, label) -> each seed's metrics
Panel = tuple[str, str, str]  # a column of the metrics, a task, and the unit of its x axis


class NothingLogged(UserError):
    """There is no curve to draw."""


def _sweep_arms(folder: Path, prefix: str) -> Arms:
    """An arm's unfinished runs count only while it has no others."""
    arms: Arms = defaultdict(list)
    for task, by_label in arms_in(folder).items():
        for label, runs in by_label.items():
            for run in [run for run in runs if saved_result(run.folder)] or runs:
                with suppress(UserError, FileNotFoundError):  # it has logged nothing yet
                    metrics = run.metrics()
                    arms[task, prefix + label].append(metrics)
    return arms


def _read(sources: list[str]) -> tuple[Arms, dict[str, Run]]:
    """Every line to draw, and those of them that are single runs."""
    arms: Arms = {}
    runs = {}
    short = [Path(source).resolve().name.removeprefix("pretrained:") for source in sources]
    names = short if len(set(short)) == len(short) else sources
    for source, name in zip(sources, names, strict=True):
        if not Path(source, CONFIG).exists() and any(Path(source).glob(f"*/{CONFIG}")):
            arms |= _sweep_arms(Path(source), f"{name}: " * (len(sources) > 1))
        else:
            run = Run.open(source)
            label = f"{name} ({run.algo})"
            runs[label], arms["", label] = run, [run.metrics()]
    if not arms:
        raise NothingLogged(f"no run in {', '.join(sources)} has logged anything yet")
    return arms, runs


def _bands(arms: Arms) -> dict[Panel, dict[str, Band]]:
    several_tasks = len({task for task, _ in arms}) > 1
    found: dict[Panel, dict[str, Band]] = defaultdict(dict)
    for name in dict.fromkeys(n for tables in arms.values() for t in tables for n in list(t)[1:]):
        for (task, label), tables in arms.items():
            band = over_seeds(tables, name)
            if band[0].size and (name in HEADLINES if several_tasks else name != "seconds"):
                found[name, task, next(iter(tables[0]))][label] = band
    return found


def _flat(bands: dict[str, Band], labels: Iterable[str] = ()) -> Array:
    return np.concatenate([bands[label][1].ravel() for label in labels or bands])


def _repeats(bands: dict[str, Band], earlier: dict[str, Band]) -> bool:
    """As a single agent's worst return repeats its mean, and CartPole's steps its return."""
    if not bands.keys() <= earlier.keys():
        return False
    ours, theirs = _flat(bands), _flat(earlier, bands)
    if ours.shape != theirs.shape or not np.ptp(theirs):
        return False
    return np.allclose(ours, theirs) or (
        len(ours) > 5 and abs(np.corrcoef(ours, theirs)[0, 1]) > 0.99999
    )


def _worth_drawing(found: dict[Panel, dict[str, Band]]) -> tuple[list[Panel], list[str]]:
    """The panels that show something new, and in words, those that would show a constant."""
    kept: list[Panel] = []
    constants = []
    for panel, bands in found.items():
        if np.allclose(values := _flat(bands), values[0], rtol=1e-7, atol=0):
            constants.append(f"{panel[0]} = {values[0]:.4g} {panel[1]}".strip())
        elif not any(_repeats(bands, found[other]) for other in kept if other[1:] == panel[1:]):
            kept.append(panel)
    return kept, constants


def _title(panel: Panel, arms: Arms) -> str:
    name, task, _ = panel
    title = TITLES.get(name, name.replace("_", " ").capitalize())
    tables = (table for (on, _), seeds in arms.items() if on == task for table in seeds)
    if name == "mean_return" and all(map(_agents_differ, tables)):
        title += ", mean over agents"
    return plain(f"{task}\n{title}".strip())


def _agents_differ(table: Arrays) -> bool:
    mean = table.get("mean_return", np.zeros(0))
    return not np.allclose(mean, table.get("worst_return", mean), equal_nan=True)


def _return_distribution(axis: Any, run: Run, label: str) -> None:
    """D4PG's Z(s, π(s)) along one episode, in the task's own units of reward."""
    at, densities = load(run.folder).return_densities()
    visible = np.flatnonzero(np.any([d > d.max() / 200 for d in densities.values()], axis=0))
    lines = {f"step {step}": axis.plot(at, density)[0] for step, density in densities.items()}
    axis.set_xlim(at[visible[0]], at[visible[-1]])
    title = f"Learned return density ({run.settings['critic']})\nof {label}"
    axis.set_title(plain(title), fontsize=10)
    axis.set_xlabel("discounted return")
    legend_below(axis, lines)


def plot(runs: str | Path | Sequence[str | Path], out: str | Path) -> None:
    """Draw the learning curves and every loss term of some runs, or of a sweep's folder."""
    sources = [runs] if isinstance(runs, str | Path) else runs
    everything, singles = _read(list(dict.fromkeys(map(str, sources))))
    arms = dict(islice(everything.items(), MOST_ARMS))
    found, labels = _bands(arms), list(dict.fromkeys(label for _, label in arms))
    kept, constants = _worth_drawing(found)
    critics = {
        label: run
        for label, run in singles.items()
        if run.algo == "d4pg" and run.settings["critic"] != "scalar" and not run.own_task
    }
    tasks = len({task for task, _ in arms})
    figure, axes = panels(len(kept) + len(critics), 3 if tasks == 1 else min(tasks, 5))
    lines = {}
    for axis, panel in zip(axes, kept, strict=False):
        axis.set_title(_title(panel, arms), fontsize=10)
        axis.set_xlabel(plain(panel[2]))
        for label, band in found[panel].items():
            lines[label] = draw_band(axis, band, labels.index(label))
    for axis, (label, run) in zip(axes[len(kept) :], critics.items(), strict=True):
        _return_distribution(axis, run, label)
    notes = [f"Constant, and so not drawn: {'; '.join(constants)}."] * bool(constants)
    notes += [f"The first {MOST_ARMS} of {len(everything):,} arms."] * (len(everything) > MOST_ARMS)
    if notes:
        figure.suptitle(plain(" ".join(notes)), fontsize=9, wrap=True)
    if lines:
        banded = any(len(seeds) > 1 for seeds in arms.values())
        in_order = {label: lines[label] for label in labels if label in lines}
        legend_below(figure, in_order, BAND_KEY if banded else None)
    save(figure, out)
