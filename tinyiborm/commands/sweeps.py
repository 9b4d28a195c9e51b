"""`sweep`, `crossplay` and `reproduce`: the commands for many runs."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click

import tinyiborm
from tinyiborm.commands.flags import SEAT, VIEW, Several, TrainingCommand, given
from tinyiborm.common import UserError
from tinyiborm.common.settings import literal
from tinyiborm.lab.plans import POOLS
from tinyiborm.lab.progress import Progress
from tinyiborm.lab.studies.reproduction import STUDIES
from tinyiborm.lab.sweeps.grid import Alternatives

PICTURES = click.option("--pictures", metavar="png|pdf|svg", help="The pictures' format. [png]")
ACCEPT = click.option(
    "--accept-changes", is_flag=True, help="Reuse runs although your code has changed since."
)
JOBS = click.option("--jobs", "processes", type=int, help="Number of processes. [one per core]")
SCHEDULER = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")


class SweepCommand(TrainingCommand):
    several = True


def _alternatives(pair: str) -> list[str]:
    """Split one --env-arg into the values to sweep. N=3,4 is two values, and size=(3,4) is one."""
    name, equals, text = pair.partition("=")
    if not name.strip().isidentifier():
        return [pair]
    values: list[str] = []
    for part in text.split(","):
        last = values[-1].strip() if values else ""
        # A bracket or a quote is still open, so this comma is part of the last value.
        if last.startswith(tuple("([{'\"")) and literal(last) == last:
            values[-1] += f",{part}"
        else:
            values.append(part)
    return [f"{name}{equals}{value}" for value in values]


def _axes(options: dict[str, Any]) -> dict[str, Any]:
    """Turn the flags of `sweep` into a list of values for each setting."""
    # A flag such as --no-hindsight adds the value False to its setting's list.
    for name in [name for name, value in options.items() if value is True]:
        del options[name]
        options.setdefault(name.removeprefix("no_"), []).append(False)
    if "env_arg" in options:
        options["env_arg"] = list(product(*map(_alternatives, options["env_arg"])))
    for name in options.keys() & set(POOLS):
        options[name] = Alternatives(options[name])
    return options


def _finish(results: list[dict[str, Any]], report: Path) -> None:
    """Print the report. Then raise an error if any run has failed."""
    click.echo(report.read_bytes())
    if failed := [result for result in results if result["status"].startswith("failed")]:
        first = " ".join("{run} {status}".format(**failed[0]).split())
        raise UserError(f"{len(failed)} of {len(results)} runs have no score. {first:.500}")


@click.command(cls=SweepCommand)
@click.option("--out", required=True, metavar="DIR", help="The folder for the runs and the report.")
@click.option("--algo", type=Several(str), help="Methods, or module:Class. [iborm]")
@ACCEPT
@PICTURES
@JOBS
@SCHEDULER
def sweep(out: str, accept_changes: bool, **options: Any) -> None:
    """Train and score every combination of settings.

    For example: --algo iborm,smadqn --agents 3,5 --seed 0-4. Run the same command again to
    continue after a stop. Run it with other settings to add them to the report.
    """
    warn = partial(click.echo, err=True)
    with Progress() as progress:
        axes: dict[str, Any] = _axes(given(options)) | {"accept_changes": accept_changes}
        results = tinyiborm.sweep(out, watch=progress.show, tell=warn, **axes)
    _finish(results, Path(out, "results.md"))


@click.command()
@click.argument("study", type=click.Choice(list(STUDIES)))
@click.option("--out", required=True, metavar="DIR", help="The folder. Studies can share a folder.")
@click.option("--quick", is_flag=True, help="Fewer and shorter runs: minutes, not hours.")
@ACCEPT
@JOBS
@SCHEDULER
def reproduce(study: str, out: str, quick: bool, **options: Any) -> None:
    """Rerun one of the paper's experiments, or one of ours."""
    length = "a few" if quick else f"about {STUDIES[study][1]}"
    click.echo(f"This study takes {length} minutes on one core, and can be resumed.", err=True)
    with Progress() as progress:
        results, report = tinyiborm.reproduce(
            study, out, quick, watch=progress.show, **given(options)
        )
    _finish(results, report)


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option(
    "--out", required=True, metavar="DIR", help="The folder for crossplay.csv, .png and .md."
)
@click.option("--episodes", type=int, help="Number of episodes for each pair. [200]")
@click.option("--seed", type=int, help="Chooses the episodes and the seats. [0]")
@click.option("--env", help="The task, if all sources are scripts. [navigation]")
@click.option("--agents", type=int, help="The team's size in navigation. [the first run's]")
@SEAT
@VIEW
@PICTURES
def crossplay(sources: tuple[str, ...], out: str, **options: Any) -> None:
    """Score each policy with each other one as its partner.

    SOURCES are runs, sweeps, shipped models, scripts, and partners of your own as module:name.
    """
    with Progress(after_seconds=2) as progress:
        tinyiborm.crossplay(sources, out, watch=progress.show, **given(options))
    click.echo(Path(out, "crossplay.md").read_bytes())
