"""The engine works alone, and the package's imports point one way."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter

import numpy as np
import pytest
from conftest import ROOT, SMALL

import tinyiborm
from tinyiborm.envs.kind import CONTINUOUS
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.envs.returns import score_policy
from tinyiborm.envs.wrappers import Wrapper
from tinyiborm.methods import METHODS
from tinyiborm.methods.dqn import Dqn, DqnConfig
from tinyiborm.methods.iborm import Iborm, IbormConfig

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "tinyiborm").rglob("*.py")
}
LAYERS = ["common", "engine", "envs", "methods", "adapters", "lab"]
LAYERS += ["lab.sweeps", "lab.plots", "lab.comparing", "lab.studies", "commands"]
LOOP = """
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.methods.iborm import Iborm, IbormConfig

kind = NavigationKind(agents=3)
config = IbormConfig().suited(kind, {"episodes": 40})
method = Iborm(config, kind.make())
for row in method.train():
    pass
"""


def imports_of(module):
    """The package's modules that this one imports, also inside its functions."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES else node.module for name in names}
    return found & FILES.keys()


def is_in_engine(module):
    folder = module.partition(".")[2].partition(".")[0]
    return folder in ("common", "engine", "envs", "methods")


def test_no_files_import_each_other_in_a_circle():
    order = TopologicalSorter({module: imports_of(module) for module in FILES}).static_order()
    assert set(order) == FILES.keys()


def test_the_engine_imports_only_the_engine():
    for module in filter(is_in_engine, FILES):
        assert all(map(is_in_engine, imports_of(module))), module


def layer_of(module):
    """The place in LAYERS of the deepest layer that holds the module."""
    return max(
        n for n, layer in enumerate(LAYERS) if f"{module}.".startswith(f"tinyiborm.{layer}.")
    )


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    layered = {name for name in FILES if name.partition(".")[2].startswith(tuple(LAYERS))}
    for module in (name for name in layered if LAYERS[layer_of(name)] == layer):
        imported = {LAYERS[layer_of(name)] for name in imports_of(module) & layered}
        assert imported <= set(LAYERS[: LAYERS.index(layer) + 1]), module
        assert not (layer == "envs" and "engine" in imported), module


@pytest.mark.parametrize(
    "library, folder",
    [("matplotlib", "lab.plots"), ("click", "commands"), ("gymnasium|pettingzoo", "adapters")],
)
def test_a_library_is_imported_in_one_folder(library, folder):
    imports = re.compile(rf"""(from |import |import_\w+\(")({library})\b""")
    users = [name for name, path in FILES.items() if imports.search(path.read_text("utf-8"))]
    assert users and all(name.startswith(f"tinyiborm.{folder}.") for name in users), users


def test_old_formats_are_converted_only_where_a_folder_is_opened():
    callers = {name for name in FILES if "tinyiborm.lab.migrations" in imports_of(name)}
    assert callers == {"tinyiborm.lab.runs", "tinyiborm.lab.sweeps.folder"}


def test_a_method_trains_in_five_lines_without_the_laboratory(tmp_path):
    code = f"{LOOP}import sys; print(method.done, method.optimizer.steps, *sys.modules)"
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{code}"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    episodes, updates, *modules = printed.split()
    assert int(episodes) == 40 and int(updates) > 0 and not list(tmp_path.iterdir())
    ours = {name for name in modules if name.startswith("tinyiborm.")} - {"tinyiborm.version"}
    assert ours and all(map(is_in_engine, ours))


def test_the_engine_alone_learns_the_weights_that_train_does(small_run):
    kind = NavigationKind(agents=3)
    method = Iborm(IbormConfig().suited(kind, SMALL), kind.make())
    list(method.train())
    np.testing.assert_equal(method.params, tinyiborm.load(small_run).params)


@pytest.mark.parametrize("algo", [name for name in METHODS if METHODS[name].unit != "games"])
def test_every_method_is_built_on_a_task_with_no_wrappers(algo):
    method_type, kind = METHODS[algo], NavigationKind(agents=3)
    if method_type.needs == CONTINUOUS:
        method = method_type(
            method_type.config_type(), type("Dial", (Guess,), {"continuous": True})()
        )
    else:
        method = method_type(method_type.config_type().suited(kind, {}), kind.make())
    method.task.reset(method.rng, 5)
    assert len(method.policy(method.task)) == 5


class Guess:
    """A plain `Task` of one step, which rewards naming the cue."""

    actions = 2

    def reset(self, rng, episodes):
        self.cues = rng.integers(2, size=(episodes, 1))

    def observe(self):
        own = np.eye(2, dtype=np.float32)[self.cues]
        return tinyiborm.Observation(own, np.zeros((len(own), 1, 0, 0), np.float32))

    def step(self, actions):
        over, nobody = np.ones(len(actions), bool), np.zeros((len(actions), 1, 0), int)
        return tinyiborm.Step(1.0 * (actions == self.cues), nobody, over, ~over)

    def keep(self, running):
        self.cues = self.cues[running]


@pytest.mark.parametrize("algo", ["dqn", "vdn", "a2c", "ppo"])
def test_the_engine_alone_learns_a_plain_task(algo):
    method_type = METHODS[algo]
    often = {"update_every": 64} if algo == "ppo" else {}
    method = method_type(method_type.config_type(steps=3000, **often), Guess())
    list(method.train())
    assert score_policy(method.task, method.policy, 100, 0, 100)["mean_return"] > 0.9


def test_a_wrapper_may_keep_a_state_of_its_own(tmp_path, monkeypatch):
    class Stateful(Wrapper):
        state = 0

    class Mine(Dqn):
        def __init__(self, config: DqnConfig, task):
            super().__init__(config, Stateful(task))

    monkeypatch.setitem(METHODS, "mine", Mine)
    run = tinyiborm.train("mine", tmp_path, task=Guess(), steps=50)
    assert tinyiborm.load(run, Guess()).task.statistics["own"].count.sum() > 0
