"""A progress bar on standard error."""

import shutil
import sys
import time


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}h {minutes % 60:02}m" if minutes >= 60 else f"{minutes}m {seconds:02}s"


class Progress:
    """One line that redraws itself on a terminal or in a notebook.

    In a log file, it prints a new line after each tenth of the work, unless `in_logs` is false.
    """

    def __init__(self, after_seconds: float = 0, in_logs: bool = True) -> None:
        self.in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
        self.redraws = self.in_notebook or sys.stderr.isatty()
        self.silent = not (self.redraws or in_logs)
        self.quiet_until = time.monotonic() + after_seconds
        self.start: tuple[float, int] | None = None
        self.drawn_at, self.tenth = 0.0, -1

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.redraws and self.drawn_at:
            self.write("\n")

    def write(self, text: str) -> None:
        """Write to standard error, except in a notebook, which would colour that as a warning."""
        print(text, end="", flush=True, file=sys.stdout if self.in_notebook else sys.stderr)

    def show(self, done: int, total: int, unit: str = "runs", note: str = "") -> None:
        now, done = time.monotonic(), min(done, total)
        began, first = self.start = self.start or (now, done)
        if done == total:  # A study may start another sweep, whose time is estimated afresh.
            self.start = None
        tenth = 10 * done // total
        due = tenth != self.tenth or (self.redraws and now - self.drawn_at > 0.1)
        if self.silent or now < self.quiet_until or not due:
            return
        self.drawn_at, self.tenth = now, tenth
        line = f"[{'#' * (16 * done // total):-<16}] {done:,}/{total:,} {unit}{note}"
        if done > first:
            line += f"  {duration((now - began) * (total - done) / (done - first))} left"
        width = shutil.get_terminal_size().columns - 1
        self.write(f"\r{line:{width}.{width}}" if self.redraws else f"{line}\n")
