"""Runs commands in a user's folder, and edits a run's settings."""

import json
import shutil
import subprocess
import sys

from conftest import ROOT


def command(*args, cwd):
    """As the installed command runs: without the current folder on the path."""
    words = [sys.executable, ROOT / "cli.py", *map(str, args)]
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True)


def edited(run, folder, algo="iborm", **settings):
    config = json.loads((shutil.copytree(run, folder) / "config.json").read_text())
    config |= {"algo": algo, "settings": settings}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
