"""Run folders with made-up learning curves."""

import numpy as np

from tinyiborm.lab.runs import Run

RISING, WAVY = np.arange(10.0), np.sin(np.arange(10.0))


def plant(folder, algo="dqn", settings=None, **columns):
    folder.mkdir(parents=True)
    Run(folder, algo, settings or {}).write_config()
    table = {"steps": np.arange(1, 11)} | columns | {"seconds": RISING**2}
    rows = (",".join(map(str, row)).replace("nan", "") for row in zip(*table.values(), strict=True))
    (folder / "metrics.csv").write_text("\n".join([",".join(table), *rows, ""]))
    return folder
