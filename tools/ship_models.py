"""Trains the models in tinyiborm/pretrained: python tools/ship_models.py [ALGO...]"""

import shutil
import sys
import tempfile

import tinyiborm
from tinyiborm.common.files import read_arrays, write_arrays
from tinyiborm.lab.runs import CHECKPOINT, CONFIG, METRICS, PRETRAINED

BADGES = {"agents": 4, "strangers": True, "behaviour": "headings", "badges": 64, "episodes": 20_000}
MODELS = {"iborm": {}, "iborm-set": {}, "iborm-vib": BADGES}  # all else by default, so seed 0

for algo in sys.argv[1:] or MODELS:
    with tempfile.TemporaryDirectory() as out:
        run = tinyiborm.train(algo, out, **MODELS[algo])
        arrays = read_arrays(run / CHECKPOINT)
        kept = {k: v for k, v in arrays.items() if not k.startswith(("replay/", "optimizer/"))}
        write_arrays(PRETRAINED / algo / CHECKPOINT, kept)
        for name in (CONFIG, METRICS):
            shutil.copy(run / name, PRETRAINED / algo)
