import shlex
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiborm
from tinyiborm.commands.main import main
from tinyiborm.common.settings import as_typed
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.lab import building
from tinyiborm.lab.inputs import load_inputs
from tinyiborm.lab.kinds import find_kind
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.runs import Run

ROOT = Path(__file__).parents[1]
SMALL = {"episodes": 40, "warmup": 20, "hidden1": 16, "hidden2": 12}
needs_extras = pytest.mark.skipif(not find_spec("pettingzoo"), reason="needs the pettingzoo extra")


def build(algo, task=None, **settings):
    plan = Plan.make(algo, task, **settings)
    return building.build(plan, load_inputs(plan))


def make_task(name, **options):
    return find_kind(name)(name, **options).make()


def navigation_scores(method, episodes, agents=None):
    return (
        NavigationKind(agents=method.task.agents).trial(method, episodes, 0, agents=agents).scores()
    )


def trained(algo, **settings):
    method = build(algo, **settings)
    list(method.train())
    return method


def flags(settings):
    return [word for item in settings.items() for word in shlex.split(as_typed(*item))]


def cli(*args, typed=None):
    return CliRunner().invoke(main, list(map(str, args)), input=typed, catch_exceptions=False)


def refused(*args):
    """The message of a command that has to fail briefly, with nothing on standard output."""
    result = cli(*args)
    assert result.exit_code != 0 and not result.stdout
    assert len(result.stderr.strip().splitlines()) <= 2, result.stderr
    return result.stderr


def spawn(*args):
    command = [sys.executable, ROOT / "cli.py", *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def rows_logged(folder):
    path = folder / "metrics.csv"
    return len(path.read_bytes().splitlines()) - 1 if path.exists() else 0


def children(pid):
    """Worker processes, by Linux's /proc."""
    listed = Path(f"/proc/{pid}/task/{pid}/children")
    if not sys.platform.startswith("linux") or not listed.exists():
        pytest.skip("needs /proc")
    pids = map(int, listed.read_text().split())
    return [pid for pid in pids if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def assert_same_run(left, right):
    """Bit for bit, the wall clock aside."""
    for read in (lambda f: dict(np.load(f / "checkpoint.npz")), lambda f: Run.open(f).metrics()):
        ours, theirs = read(left), read(right)
        assert ours.keys() == theirs.keys()
        for name in ours.keys() - {"seconds", "metrics_bytes", "metrics_waiting"}:
            np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


def assert_matches_finite_differences(loss, params, grads, tolerance=2e-3):
    """Along random directions, in float64, against gradients that were taken in float32."""
    rng = np.random.default_rng(0)
    wide = {name: value.astype(np.float64) for name, value in params.items()}
    assert grads.keys() == params.keys()
    for name, grad in grads.items():
        assert grad.dtype == np.float32, name
        for _ in range(3):
            step = 1e-7 * rng.normal(size=grad.shape)
            up, down = (float(loss(wide | {name: wide[name] + s})) for s in (step, -step))
            allowed = tolerance * 1e-7 * np.linalg.norm(grad)
            assert abs((up - down) / 2 - np.sum(grad * step)) <= allowed, name


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def reference():
    folder = ROOT.parent / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the authors' reference data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    return tinyiborm.train(out=tmp_path_factory.mktemp("small") / "run", **SMALL)
