"""Progress for standard error, and results for standard output."""

import shutil
import sys
import time
from collections import deque
from typing import Any

import click

from tinyiborm.methods.base import Method, Row


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}h {minutes % 60:02}m" if minutes >= 60 else f"{minutes}m {seconds:02}s"


class Progress:
    """One line that redraws itself on a terminal; in a log, a new line for every tenth."""

    def __init__(self) -> None:
        self.start: tuple[float, int] | None = None
        self.drawn_at, self.tenth, self.terminal = 0.0, -1, sys.stderr.isatty()
        self.recent: deque[float] = deque(maxlen=30)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.terminal and self.start:
            click.echo(err=True)

    def show(self, done: int, total: int, unit: str = "runs", note: str = "") -> None:
        now, done = time.monotonic(), min(done, total)
        began, first = self.start = self.start or (now, done)
        tenth = 10 * done // total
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
        name = next(name for name in ("success", "mean_return", "score_vs_rollouts") if name in row)
        if row[name] == row[name]:  # not NaN
            self.recent.append(row[name])
        running = sum(self.recent) / max(1, len(self.recent))
        note = (
            f"  return {running:.1f}"
            if name == "mean_return"
            else f"  {name.split('_')[0]} {running:.1%}"
        )
        self.show(method.done, method.total, method.unit, note)


def _navigation_line(name: str, scores: dict[str, Any]) -> str:
    low, high = scores["success_interval"]
    ratio = "-" if scores["steps_over_optimal"] is None else f"{scores['steps_over_optimal']:.2f}"
    interval = f"{low:.1%} to {high:.1%}"
    rest = f"{scores['mean_steps']:5.1f}  {scores['mean_return']:7.2f}  {name}"
    return f"{scores['success_rate']:7.1%}  {interval:>16}  {ratio:>18}  {rest}"


def describe(name: str, scores: dict[str, Any]) -> str:
    count = f"{scores['episodes']:,}"
    if "baselines" in scores:
        lines = (_navigation_line(*item) for item in ({name: scores} | scores["baselines"]).items())
        header = "success      95% interval  steps over optimal  steps   return  policy"
        return "\n".join([f"{count} test tasks with {scores['agents']} agents", header, *lines])
    if "wins" in scores:
        tally = ", ".join(f"{scores[kind]} {kind}" for kind in ("wins", "draws", "losses"))
        rate = scores.get("optimal_move_rate")
        bare = f"\nWithout search, its move is optimal in {rate:.1%} of positions" if rate else ""
        return f"{name} against {scores['opponent']}: {tally} in {count} games{bare}"
    span = scores["return_interval"]
    interval = f" (95% interval {span[0]:.1f} to {span[1]:.1f})" if span else ""
    return f"{name}: mean return {scores['mean_return']:.1f}{interval} over {count} episodes"
