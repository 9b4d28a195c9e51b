# Run this first. It moves into the handout's folder, and installs tinyiborm if it is missing.
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

wheels = [*Path().glob("tinyiborm-*.whl"), *Path().glob("*/tinyiborm-*.whl")]
if not wheels:
    raise SystemExit(f"The handout isn't in {Path.cwd()}. Unpack it there, or %cd to its folder.")
wheel = wheels[0].resolve()
os.chdir(wheel.parent)
sys.path.append(str(wheel.parent))
if not importlib.util.find_spec("tinyiborm"):
    install = [sys.executable, "-m", "pip", "install", "--quiet", wheel]
    done = subprocess.run(install, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"pip couldn't install tinyiborm:\n{done.stderr}")
    importlib.invalidate_caches()
