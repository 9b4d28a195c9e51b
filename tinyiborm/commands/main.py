"""The `tinyiborm` command."""

import io
import json
import signal
import sys
from functools import partial
from typing import Any

import click

import tinyiborm
from tinyiborm.commands.board import play
from tinyiborm.commands.flags import TrainingCommand, given, test_flags
from tinyiborm.commands.sweeps import crossplay, reproduce, sweep
from tinyiborm.common import UserError
from tinyiborm.lab.messages import progress_watcher
from tinyiborm.lab.progress import Progress
from tinyiborm.lab.report import describe
from tinyiborm.lab.runs import Run


class Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Some encodings, such as cp1252, have no γ.
            sys.stdout.reconfigure(errors="replace")
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command. A user's mistake is reported in a line or two, without a traceback."""
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        UserError.on_command_line = True
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            error.ctx = None  # This leaves out the usage text.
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
            UserError.on_command_line = False
            signal.signal(signal.SIGTERM, previous)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(tinyiborm.__version__)
def main() -> None:
    """IBORM and its baselines, on NumPy. Start with `tinyiborm train`."""


for command in (sweep, crossplay, reproduce, play):
    main.add_command(command)


def _scores(source: Any, **options: Any) -> dict[str, Any]:
    with Progress(after_seconds=2) as progress:
        return tinyiborm.evaluate(source, watch=progress.show, **options)


@main.command(cls=TrainingCommand)
@click.option("--algo", metavar="NAME", help="A method, or module:Class for your own. [iborm]")
@click.option("--out", metavar="DIR", help="The run folder. [runs/ALGO-1, or the next free one]")
@click.option("--resume", is_flag=True, help="Continue the stopped run in --out.")
def train(**options: Any) -> None:
    """Train a method, then evaluate it.

    Defaults are in brackets. They are those of the method and the task that you name.
    """
    tell = partial(click.echo, err=True)
    with Progress() as progress:
        folder = tinyiborm.train(watch=progress_watcher(progress), tell=tell, **given(options))
    click.echo(f"Saved in {folder}", err=True)
    click.echo(describe(Run.open(folder).algo, _scores(folder)))


@main.command("eval")
@click.argument("source")
@test_flags
@click.option(
    "--episodes",
    type=int,
    help="Number of test episodes. [navigation 2,000; foraging 1,000; games 200; else 100]",
)
@click.option("--trace", metavar="FILE", help="Write the episodes here, as JSON Lines.")
@click.option(
    "--opponent", help="For a board game: random, perfect, mcts or a run folder. [random]"
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(source: str, as_json: bool, **options: Any) -> None:
    """Score a policy on test episodes.

    SOURCE is a run folder, pretrained:iborm, pretrained:iborm-set, pretrained:iborm-vib, or a
    script. Navigation has rank, nearest, random, optimal and sinkhorn. Foraging has top, bottom,
    left, right, nearest and farthest. Levers has count and copy. A policy of
    your own is given as module:name.
    """
    scores = _scores(source, **given(options))
    click.echo(json.dumps(scores) if as_json else describe(source, scores))


@main.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--out", required=True, metavar="FILE", help="A .png, .svg or .pdf file.")
@click.option("--all", "all_metrics", is_flag=True, help="Also draw the losses and other metrics.")
@click.option("--only", multiple=True, metavar="METRIC", help="A column of metrics.csv to draw.")
@click.option("--label", multiple=True, metavar="OLD=NEW", help="Renames a line in the legend.")
def plot(runs: tuple[str, ...], out: str, **options: Any) -> None:
    """Draw the learning curves of runs, or of a sweep.

    The panels show the success rate and the return, in tests and in training.
    --only and --label may be repeated.
    """
    tinyiborm.plot(runs, out, **options)
    click.echo(f"Wrote {out}", err=True)


@main.command()
@click.argument("source")
@click.option("--out", required=True, metavar="FILE", help="A .gif, or a .png of the last frame.")
@click.option("--beliefs", is_flag=True, help="Show the classifier's belief about teammates.")
@test_flags
def render(source: str, out: str, **options: Any) -> None:
    """Draw one episode. SOURCE is as for eval."""
    tinyiborm.render(source, out, **given(options))
    click.echo(f"Wrote {out}", err=True)


@main.command()
@click.argument("run")
@click.option("--out", required=True, metavar="FILE", help="A .json or an .npz file.")
def export(run: str, out: str) -> None:
    """Write a run's weights and one update as test vectors."""
    tinyiborm.export(run, out)
    click.echo(f"Wrote {out}", err=True)


@main.command("check-port")
@click.argument("ours")
@click.argument("theirs")
@click.option(
    "--tolerance",
    default=1e-4,
    help="The allowed error, relative to each array's largest entry. [0.0001]",
)
def check_port(ours: str, theirs: str, tolerance: float) -> None:
    """Name the first quantity on which a port differs.

    OURS is the file that `export` wrote, and THEIRS is the file that the port wrote.
    """
    difference = tinyiborm.check_port(ours, theirs, tolerance)
    click.echo(difference or f"Every quantity agrees to {tolerance:g}.")
    sys.exit(bool(difference))
