"""Time and memory of whole commands: a longer run, runs side by side, and evaluation.

Run it on an idle Linux machine: python benchmarks/footprint.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

import tinyiborm
from tinyiborm.experiments.runs import Run
from tinyiborm.sweeps.tables import table

DEFAULT = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}


def measure(*commands: str, **env: str) -> tuple[float, float]:
    """Start the commands together. Returns the seconds until the last ends, and the peak MB."""
    began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    lines = ([sys.executable, "-m", "tinyiborm", *command.split()] for command in commands)
    processes = [subprocess.Popen(line, env=DEFAULT | env, **quiet) for line in lines]
    endings = [os.wait4(process.pid, 0) for process in processes]
    assert not any(status for _, status, _ in endings), commands
    return time.perf_counter() - began, max(usage.ru_maxrss for *_, usage in endings) / 1024


@click.command(help=__doc__)
@click.option("--episodes", default=10_000, help="Of the shorter run.")
def main(episodes: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for count in (episodes, 10 * episodes):
            out = Path(scratch, str(count))
            seconds, peak = measure(f"train --episodes {count} --out {out}")
            step = 1000 * Run.open(out).metrics()["seconds"][-1] / tinyiborm.load(out).steps
            rows.append([f"train, {count:,} episodes ({step:.3f} ms a step)", seconds, peak])
        for threads in ("", "1", "2"):
            env = {"OPENBLAS_NUM_THREADS": threads} if threads else {}
            pair = (f"train --agents 7 --episodes 800 --out {scratch}/{threads}-{n}" for n in "ab")
            rows.append(
                [
                    f"two short N=7 runs at once, BLAS threads: {threads or 'default'}",
                    *measure(*pair, **env),
                ]
            )
        rows.append(["eval, 10,000 tasks at N=7", *measure(f"eval {scratch}/1-a --episodes 10000")])
    print(
        table(
            ["command", "seconds", "peak MB"], ([r[0], f"{r[1]:.1f}", f"{r[2]:.0f}"] for r in rows)
        )
    )


if __name__ == "__main__":
    main()
