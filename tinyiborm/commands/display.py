"""What a command says on standard error while it works."""

import math
import shutil
import sys
import time
from collections import deque
from statistics import fmean

import click

from tinyiborm.common.settings import as_typed
from tinyiborm.experiments.plans import Plan
from tinyiborm.methods.base import Method, Row

HEADLINES = {
    "success": "  success {:.1%}",
    "mean_return": "  return {:.2f}",
    "score_vs_rollouts": "  score {:.1%}",
}


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}h {minutes % 60:02}m" if minutes >= 60 else f"{minutes}m {seconds:02}s"


class Progress:
    """One line that redraws itself on a terminal; in a log, a new line for every tenth."""

    def __init__(self, after_seconds: float = 0) -> None:
        self.quiet_until = time.monotonic() + after_seconds
        self.start: tuple[float, int] | None = None
        self.drawn_at, self.tenth, self.terminal = 0.0, -1, sys.stderr.isatty()
        self.recent: deque[float] = deque(maxlen=30)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.terminal and self.drawn_at:
            click.echo(err=True)

    def show(self, done: int, total: int, unit: str = "runs", note: str = "") -> None:
        now, done = time.monotonic(), min(done, total)
        began, first = self.start = self.start or (now, done)
        tenth = 10 * done // total
        if now < self.quiet_until:
            return
        if tenth == self.tenth and not (self.terminal and now - self.drawn_at > 0.1):
            return
        self.drawn_at, self.tenth = now, tenth
        left = (
            f"  {duration((now - began) * (total - done) / (done - first))} left"
            if done > first
            else ""
        )
        line = f"[{'#' * (16 * done // total):-<16}] {done:,}/{total:,} {unit}{note}{left}"
        width = shutil.get_terminal_size().columns - 1
        click.echo(
            f"\r{line:{width}.{width}}" if self.terminal else line, err=True, nl=not self.terminal
        )

    def training(self, method: Method, row: Row) -> None:
        name = next((name for name in HEADLINES if name in row), "")
        if not math.isnan(row.get(name, math.nan)):
            self.recent.append(row[name])
        note = HEADLINES[name].format(fmean(self.recent)) if self.recent else ""
        self.show(method.done, method.total, method.unit, note)


def announce(plan: Plan) -> None:
    """The settings in force, as flags that would start the same run."""
    unused = plan.config.unused()
    settings = {k: v for k, v in plan.settings.items() if v not in (None, "") and k not in unused}
    flags = (as_typed(name, value) for name, value in ({"algo": plan.algo} | settings).items())
    click.echo(f"Training with {' '.join(flags)}", err=True)
    if caveat := plan.kind.caveat(plan.config.family):
        click.echo(f"Warning: {caveat}", err=True)
