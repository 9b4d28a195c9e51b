import shutil
import subprocess
import sys
import threading

import pytest
from conftest import ROOT, assert_same_run

from tests.shared.sweeps import BRIEF
from tinyiborm import UserError
from tinyiborm.lab.sweeps import jobs

pytest.importorskip("pettingzoo")

from tests.shared.cues import Ageing


def test_a_worker_that_joins_late_with_another_version_refuses():
    assert "a worker has tinyiborm" in jobs._work(b"", {}, "0.0", "sweep", {})[0]["status"]


SCRIPT = """
import gymnasium, tinyiborm, toys
from tinyiborm.methods import METHODS

if __name__ == "__main__":
    class Hidden(toys.Cautious):
        pass

    METHODS["hidden"] = Hidden
    gymnasium.register("Late-v0", lambda: toys.Echo())
    for out, task in ("id", {"env": "Late-v0"}), ("object", {"task": toys.Cue()}):
        (result,) = tinyiborm.sweep(out, jobs=1, algo="hidden", steps=20, **task)
        print(result["status"], result["learners"])
"""


def test_what_a_script_registers_or_makes_reaches_its_workers(tmp_path):
    shutil.copy(ROOT / "tests" / "toys.py", tmp_path)
    (tmp_path / "script.py").write_text(f"import sys; sys.path.append({str(ROOT)!r}){SCRIPT}")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"ok", b"1", b"ok", b"2"], done.stderr


def test_each_run_gets_a_task_of_its_own(sweep, tmp_path):
    task = Ageing()
    for out, seeds in (("alone", 1), ("second", [0, 1])):
        name = sweep(tmp_path / out, algo="dqn", task=task, seed=seeds, **BRIEF)[-1]["run"]
    assert_same_run(tmp_path / "alone" / name, tmp_path / "second" / name)
    assert vars(task) == vars(Ageing())
    task.lock = threading.Lock()
    with pytest.raises(UserError, match="can't be copied"):
        sweep(algo="dqn", task=task)
