"""Trains the models in tinyiborm/pretrained: python tools/ship_models.py [ALGO...]"""

import shutil
import sys
import tempfile

import tinyiborm
from tinyiborm.common.files import read_arrays, write_arrays
from tinyiborm.experiments.runs import CHECKPOINT, CONFIG, METRICS, PRETRAINED

for algo in sys.argv[1:] or ("iborm", "iborm-set"):
    with tempfile.TemporaryDirectory() as out:
        run = tinyiborm.train(algo, out)  # every default: seed 0
        arrays = read_arrays(run / CHECKPOINT)
        kept = {k: v for k, v in arrays.items() if not k.startswith(("replay/", "optimizer/"))}
        write_arrays(PRETRAINED / algo / CHECKPOINT, kept)
        for name in (CONFIG, METRICS):
            shutil.copy(run / name, PRETRAINED / algo)
