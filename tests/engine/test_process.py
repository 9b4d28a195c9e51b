import ast
import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "chosen, before, threads",
    [
        ({}, "", 1),
        ({}, "import numpy", 1),
        ({"OMP_NUM_THREADS": "2"}, "", 2),
        ({"OPENBLAS_NUM_THREADS": "2"}, "import numpy", 2),
        ({}, "import numpy; t.threadpool_limits(97)", None),
    ],
)
def test_blas_runs_on_one_thread_unless_the_user_has_chosen(chosen, before, threads):
    pytest.importorskip("threadpoolctl")
    env = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}

    def counts(last_import):
        code = (
            f"import threadpoolctl as t\n{before}\nimport {last_import}\nprint(t.threadpool_info())"
        )
        printed = subprocess.check_output([sys.executable, "-c", code], env=env | chosen, text=True)
        return [pool["num_threads"] for pool in ast.literal_eval(printed)]

    assert counts("tinyiborm, numpy") == ([1] if threads == 1 else counts("numpy"))
