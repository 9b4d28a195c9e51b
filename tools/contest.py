"""The contest: who is the best teammate for strangers at foraging? contest.md has the rules."""

import contextlib
import math
import re
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import click
import numpy as np
from apart import Late, Lost, Process
from submissions import Submission, short, submissions

import tinyiborm
from tinyiborm.common.files import write_csv
from tinyiborm.envs.foraging.scripts import SCRIPTS
from tinyiborm.envs.foraging.views import raw
from tinyiborm.envs.partners import Partner, Seating
from tinyiborm.lab.partners import RunPartner
from tinyiborm.lab.plots.canvas import save
from tinyiborm.lab.plots.comparisons import plot_matrix
from tinyiborm.lab.progress import Progress

ENV = "foraging-7x7-2p-3f-coop"
LOADING_FACTOR = 3  # Loading gets longer than a match, since the file may import a large package.
OK = "ok"


class Fault(Exception):
    """An entry can't go on. The arguments are that `Entrant`, and the cause."""


class Apart(Partner):
    """One copy of an entry's class, which lives in the entry's own process."""

    def __init__(self, entrant: "Entrant", copy: int, seconds: float) -> None:
        self.name = self.identity = entrant.name
        self.entrant, self.copy, self.seconds = entrant, copy, seconds
        self.seconds_left = seconds

    def call(self, *request: Any) -> Any:
        start = time.monotonic()
        try:
            report = self.entrant.process.ask("call", request, max(0, self.seconds_left))
        except Late:
            report = {"problem": f"ran for over {self.seconds:g} seconds"}
        except Lost as lost:
            report = {"problem": str(lost)}
        self.seconds_left -= time.monotonic() - start
        if "problem" in report:
            raise Fault(self.entrant, report["problem"])
        return report["result"]

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        self.seconds_left = self.seconds
        self.call("reset", self.copy, int(rng.integers(2**63)), episodes)

    def act(self, task: Seating, episodes: np.ndarray) -> np.ndarray:
        # An entry is shown the raw view, also beside a run that has another.
        return self.call("act", self.copy, task.inner.observe(raw).of(episodes), task.actions)

    def keep(self, running: np.ndarray) -> None:
        self.call("keep", self.copy, running)


class Result(NamedTuple):
    score: float  # the share of the food that a pair collected
    margin: float  # half the width of its 95% interval


@dataclass(eq=False)
class Entrant:
    name: str
    source: Path | str | None  # a Python file, a run's folder, or the name of a built-in script
    is_house: bool = False
    status: str = OK
    process: Any = None  # for a Python file
    results: dict["Entrant", Result] = field(default_factory=dict)  # with each partner


@dataclass
class Referee:
    episodes: int
    seed: int
    seconds: float

    def seated(self, first: Entrant, second: Entrant) -> dict[str, Any]:
        """The arguments with which `evaluate` and `render` play this pair.

        Each pair has boards of its own, so the luck of one match is independent of another's.
        The boards follow from the names, and so don't depend on who else has entered. Each episode
        draws the seats, also for a run that trained in one seat only.
        """
        source, partner = (
            Apart(each, copy, self.seconds) if each.process else each.source
            for copy, each in enumerate([first, second])
        )
        if isinstance(partner, Path):  # A film names the partner, and shouldn't show its path.
            partner = RunPartner.open(partner)
            partner.name = second.name
        seed = zlib.crc32(ascii([self.seed, first.name, second.name]).encode())
        return {"source": source, "partners": [partner], "env": ENV, "seed": seed, "seat": ""}

    def match(self, first: Entrant, second: Entrant) -> None:
        """One cell of `crossplay`. Seats are drawn at random, so it is the mirrored cell too."""
        scores = tinyiborm.evaluate(**self.seated(first, second), episodes=self.episodes)
        score, (low, high) = scores["team_return"], scores["team_interval"]
        first.results[second] = second.results[first] = Result(
            score, max(score - low, high - score)
        )

    def admit(self, entrant: Entrant, closing: contextlib.ExitStack) -> None:
        """Loads an entry, and plays it with itself, where any failure must be its own."""
        source = entrant.source
        if isinstance(source, Path) and source.is_file():
            entrant.process = Process("competing.py", source, source.parent)
            closing.callback(entrant.process.stop)
            Apart(entrant, 0, LOADING_FACTOR * self.seconds).call("load")
        try:
            self.match(entrant, entrant)
        except Fault:
            raise
        except Exception as error:  # A run's folder may be damaged in any way.
            raise Fault(entrant, str(error)) from error


@contextlib.contextmanager
def disqualifying() -> Iterator[None]:
    """An entry that fails is out of the contest, and its matches count for nobody."""
    try:
        yield
    except Fault as fault:
        entrant, cause = fault.args
        entrant.status = short(cause)
        if entrant.process:
            entrant.process.stop()
        if entrant.is_house:
            sys.exit(f"{entrant.name} can't play: {entrant.status}")


def is_an_entry(file: Path) -> bool:
    if file.suffix.lower() == ".py":
        return bool(re.search(r"^class Entry\b", file.read_text("utf-8-sig", "replace"), re.M))
    return file.name == "checkpoint.npz"


def entrant_of(found: Submission, is_house: bool) -> Entrant:
    name = f"house: {found.student}" if is_house else found.student
    if not found.file:
        return Entrant(name, None, is_house, f"{found.problem}: {found.reason}")
    source = found.file.parent if found.file.suffix == ".npz" else found.file
    return Entrant(name, source.resolve(), is_house)


def entrants_in(folder: Path, out: Path, scratch: Path, is_house: bool) -> list[Entrant]:
    if not (everyone := submissions(folder, out, is_an_entry, scratch)):
        sys.exit(f"{folder} holds no entries")
    entrants = [entrant_of(found, is_house) for found in everyone]
    for entrant in entrants:
        if is_house and entrant.status != OK:
            sys.exit(f"{entrant.name} can't play: {entrant.status}")
    return entrants


def standing(entrant: Entrant) -> dict[str, Any]:
    """An entry's mean score with all the others who played to the end."""
    others = {
        other: result
        for other, result in entrant.results.items()
        if other is not entrant and other.status == OK
    }
    score = fmean(result.score for result in others.values())
    margin = math.hypot(*(result.margin for result in others.values())) / len(others)
    return {
        "entry": entrant.name,
        "score": score,
        "low": max(0.0, score - margin),
        "high": min(1.0, score + margin),
        "with_house": fmean(result.score for other, result in others.items() if other.is_house),
        "with_itself": entrant.results[entrant].score,
    }


def draw_matrix(players: list[Entrant], out: Path) -> None:
    scores = [row.results[column].score for row, column in product(players, repeat=2)]
    labels, texts = [each.name[:40] for each in players], [f"{score:.2f}" for score in scores]
    save(plot_matrix(labels, scores, texts, "the share of the food that a pair collects"), out)


def film_best_pair(
    referee: Referee, ranked: list[Entrant], house: list[Entrant], out: Path
) -> None:
    pairs = list(combinations(ranked, 2)) or list(product(ranked, house))
    first, second = max(pairs, key=lambda pair: pair[0].results[pair[1]].score)
    print(f"The best pair is {first.name} with {second.name}.")
    try:
        tinyiborm.render(**referee.seated(first, second), out=out)
    except Fault as fault:
        print(f"There is no film, since {fault.args[0].name} {short(fault.args[1])}")


def publish(referee: Referee, entries: list[Entrant], house: list[Entrant], out: Path) -> None:
    standings = {entrant: standing(entrant) for entrant in entries if entrant.status == OK}
    ranked = sorted(standings, key=lambda entrant: -standings[entrant]["score"])
    rows = [{"rank": n} | standings[each] | {"status": OK} for n, each in enumerate(ranked, 1)]
    for row in rows:
        print("{rank:3}. {score:.3f} ({low:.3f} to {high:.3f})  {entry}".format(**row))
    for entrant in entries:
        if entrant.status != OK:
            rows.append({"entry": entrant.name, "score": "", "status": entrant.status})
            print(f"Not ranked: {entrant.name}: {entrant.status}")
    write_csv(out / "ranking.csv", rows)
    draw_matrix(ranked + house, out / "crossplay.png")
    (film := out / "best-pair.gif").unlink(missing_ok=True)  # It may be an earlier contest's.
    if ranked:
        film_best_pair(referee, ranked, house, film)
    print(f"Wrote {out}")


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("folder", type=FOLDER)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--house", type=FOLDER, help="House partners, as entries. [the six built-in scripts]")
@click.option("--episodes", type=click.IntRange(2, 256), default=100, help="In a match. [100]")
@click.option("--seed", type=click.IntRange(0), default=0, help="It chooses the boards. [0]")
@click.option("--seconds", type=click.FloatRange(0.1, 600), default=5, help="For a match. [5]")
def contest(folder: Path, out: Path, house: Path | None, **rules: Any) -> None:
    """Rank the entries in a folder by how well they forage with strangers.

    An entry is a .py file with a class Entry, or a folder with a trained run. This is no sandbox:
    it runs the entries' code with all your rights.
    """
    if out.resolve() == folder.resolve():
        sys.exit("--out must be another folder than that of the entries")
    referee = Referee(**rules)
    with contextlib.ExitStack() as closing:
        scratch = Path(
            closing.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        )
        entries = entrants_in(folder, out, scratch, is_house=False)
        hosts = [Entrant(f"house: {name}", name, is_house=True) for name in SCRIPTS]
        hosts = entrants_in(house, out, scratch, is_house=True) if house else hosts
        out.mkdir(parents=True, exist_ok=True)
        print("This is no sandbox: the entries' code runs with all your rights.", flush=True)
        for entrant in hosts + entries:
            if entrant.status == OK:
                with disqualifying():
                    referee.admit(entrant, closing)
        pairs = list(combinations(entries + hosts, 2))
        with Progress() as progress:
            for number, (first, second) in enumerate(pairs, 1):
                if first.status == second.status == OK:
                    with disqualifying():
                        referee.match(first, second)
                progress.show(number, len(pairs), "matches")
        publish(referee, entries, hosts, out)


if __name__ == "__main__":
    # Windows' own encoding for a file or a pipe lacks the letters of many names.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    contest()
