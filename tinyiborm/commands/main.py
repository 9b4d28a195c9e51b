"""The `tinyiborm` command."""

import json
import signal
import sys
from pathlib import Path
from typing import Any

import click

import tinyiborm
from tinyiborm.commands.board import play
from tinyiborm.commands.display import Progress, describe, duration
from tinyiborm.commands.flags import Several, given, navigation_flags, training_flags
from tinyiborm.common import UserError
from tinyiborm.experiments.executors import cores
from tinyiborm.experiments.runs import Run
from tinyiborm.methods import METHODS
from tinyiborm.studies.reproduction import STUDIES, expected_seconds

JOBS = click.option("--jobs", "processes", type=int, help="Local processes. [one for each core]")
SCHEDULER = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake is a line or two, not a traceback."""
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            error.ctx = None  # leaves out the usage text
            raise
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            where = f"{error.filename2 or error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from error
        except MemoryError as error:
            raise click.ClickException("these settings need more memory than there is") from error
        except KeyboardInterrupt as error:
            click.echo(str(error) or "Stopped.", err=True)
            sys.exit(130)
        finally:
            signal.signal(signal.SIGTERM, previous)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(tinyiborm.__version__)
def main() -> None:
    """IBORM and its baselines, on NumPy. Start with `tinyiborm train`."""


main.add_command(play)


@main.command()
@click.option("--algo", type=click.Choice(list(METHODS)), help="[iborm]")
@click.option("--out", metavar="DIR", help="The run folder. [runs/ALGO-1, or the next free one]")
@click.option("--resume", is_flag=True, help="Go on with the run in --out.")
@training_flags()
def train(**options: Any) -> None:
    """Train a method, then evaluate it.

    Defaults are in brackets. --preset, --agents and --env change some of them.
    """
    with Progress() as progress:
        folder = tinyiborm.train(watch=progress.training, **given(options))
    click.echo(f"Saved in {folder}", err=True)
    click.echo(describe(Run.open(folder).algo, tinyiborm.evaluate(folder)))


@main.command("eval")
@click.argument("source")
@navigation_flags
@click.option("--episodes", type=int, help="[2,000 for navigation, 100 for Gymnasium, 200 games]")
@click.option("--trace", metavar="FILE", help="Write the episodes here, as JSON Lines.")
@click.option(
    "--opponent", help="For a board game: random, perfect, mcts or a run folder. [random]"
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(source: str, as_json: bool, **options: Any) -> None:
    """Score a policy on unseen tasks.

    SOURCE is a run folder, pretrained:iborm, pretrained:iborm-set, or a scripted policy: rank,
    nearest, random, optimal or sinkhorn.
    """
    scores = tinyiborm.evaluate(source, **given(options))
    click.echo(json.dumps(scores) if as_json else describe(source, scores))


@main.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--out", required=True, metavar="FILE", help="A .png, .svg or .pdf file.")
def plot(runs: tuple[str, ...], out: str) -> None:
    """Draw the learning curves and losses of runs."""
    tinyiborm.plot(runs, out)
    click.echo(f"Wrote {out}", err=True)


@main.command()
@click.argument("source")
@click.option("--out", required=True, metavar="FILE", help="A .gif, or a .png of the paths.")
@click.option("--beliefs", is_flag=True, help="Show the classifier's belief about teammates.")
@navigation_flags
def render(source: str, out: str, **options: Any) -> None:
    """Draw one episode of navigation. SOURCE is as for eval."""
    tinyiborm.render(source, out, **given(options))
    click.echo(f"Wrote {out}", err=True)


def _finish(results: list[dict[str, Any]], report: Path) -> None:
    click.echo(report.read_bytes())
    if failed := [result["run"] for result in results if result["status"].startswith("failed")]:
        raise UserError(
            f"{len(failed)} of {len(results)} runs failed, first {failed[0]}: see {report}"
        )


@main.command()
@click.option("--out", required=True, metavar="DIR", help="Holds the runs and the report.")
@click.option("--algo", type=Several(str), help=f"Of {', '.join(METHODS)}. [iborm]")
@JOBS
@SCHEDULER
@training_flags(several=True)
def sweep(out: str, **options: Any) -> None:
    """Train and score every combination of settings.

    For example: --algo iborm,smadqn --agents 3,5 --seed 0-4. Run it again to go on after a stop.
    """
    with Progress() as progress:
        results = tinyiborm.sweep(out, watch=progress.show, **given(options))
    _finish(results, Path(out, "results.md"))


@main.command()
@click.argument("study", type=click.Choice(list(STUDIES)))
@click.option("--out", required=True, metavar="DIR", help="Studies can share one.")
@click.option("--quick", is_flag=True, help="Fewer and shorter runs: minutes, not hours.")
@JOBS
@SCHEDULER
def reproduce(study: str, out: str, quick: bool, **options: Any) -> None:
    """Rerun one of the paper's experiments, or one of ours."""
    seconds, workers = expected_seconds(study, out, quick), options["processes"] or cores()
    where = "one core" if options["scheduler"] else f"{workers} cores"
    seconds /= 1 if options["scheduler"] else max(1, workers)
    click.echo(f"Expect about {duration(seconds)} on {where}. It resumes if stopped.", err=True)
    with Progress() as progress:
        results, report = tinyiborm.reproduce(
            study, out, quick, watch=progress.show, **given(options)
        )
    _finish(results, report)


@main.command()
@click.argument("run")
@click.option("--out", required=True, metavar="FILE", help="An .npz file.")
def export(run: str, out: str) -> None:
    """Write a run's weights and one update as test vectors."""
    tinyiborm.export(run, out)
    click.echo(f"Wrote {out}", err=True)


@main.command("check-port")
@click.argument("ours")
@click.argument("theirs")
@click.option("--tolerance", default=1e-4, help="Relative to each array's largest entry. [0.0001]")
def check_port(ours: str, theirs: str, tolerance: float) -> None:
    """Name the first quantity on which a port differs."""
    difference = tinyiborm.check_port(ours, theirs, tolerance)
    click.echo(difference or f"Every quantity agrees to {tolerance:g}.")
    sys.exit(bool(difference))
