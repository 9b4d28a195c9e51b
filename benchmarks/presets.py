"""Whole `train` commands with the fast preset and the stable one, taking turns.

Run it on an idle Linux machine: python benchmarks/presets.py
"""

import tempfile

from footprint import measure

from tinyiborm.sweeps.tables import table


def row(agents: int) -> list[str]:
    seconds = {"fast": 0.0, "stable": 0.0}
    for seed in range(2):
        for preset in seconds:
            with tempfile.TemporaryDirectory() as out:
                flags = f"--preset {preset} --agents {agents} --seed {seed} --out {out}"
                seconds[preset] += measure(f"train {flags}")[0] / 2
    fast, stable = seconds.values()
    return [str(agents), f"{fast:.1f}", f"{stable:.1f}", f"{fast / stable:.2f}"]


if __name__ == "__main__":
    print(table(["N", "fast, s", "stable, s", "ratio"], [row(3), row(7)]))
