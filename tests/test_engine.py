import ast
import os
import subprocess
import sys

import numpy as np
import pytest

from tinyiborm.engine.optim import Adam, RMSProp, annealed, soft_update
from tinyiborm.engine.replay import PrioritisedReplay, Replay
from tinyiborm.engine.state import restore, snapshot
from tinyiborm.methods.actor_critic.distributions import Categorical, Mixture, project
from tinyiborm.methods.returns import n_step


def test_adam_is_the_textbook_rule(rng):
    params = {"p": rng.normal(size=5).astype(np.float32)}
    adam, expected, m, v = Adam(params), params["p"].astype(float), 0, 0
    for t in range(1, 200):
        g = (rng.normal(size=5) * [1, 10, 1e-3, 1e-8, 0]).astype(np.float32)
        adam.step(params, {"p": g}, 0.01)
        m, v = 0.9 * m + 0.1 * g.astype(float), 0.999 * v + 0.001 * g.astype(float) ** 2
        expected -= 0.01 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(params["p"], expected, atol=1e-5)
    assert params["p"].dtype == np.float32


@pytest.mark.parametrize("kind", [Adam, RMSProp])
def test_a_dead_unit_breeds_no_denormals(kind):
    params = {"p": np.ones(1, np.float32)}
    optimizer = kind(params)
    moment = (optimizer.m if kind is Adam else optimizer.mean_square)["p"]
    for step in range(1500):
        optimizer.step(params, {"p": np.float32([step == 0])}, 0.01)
        assert moment[0] == 0 or moment[0] >= np.finfo(np.float32).tiny


def test_rmsprop_starts_its_mean_square_at_one():
    params = {"p": np.zeros(1, np.float32)}
    RMSProp(params).step(params, {"p": np.float32([2])}, 0.01)
    assert params["p"][0] == pytest.approx(-0.02 / np.sqrt(0.9 + 0.4))


def test_soft_update_and_annealing():
    target = {"p": np.float32([1, 2])}
    soft_update(target, {"p": np.float32([11, 2])}, 0.1)
    assert target["p"].tolist() == [2, 2]
    assert [annealed(8, done, 0.5) for done in (0, 0.5, 0.75, 1, 1.1)] == [8, 8, 4, 0, 0]
    assert annealed(8, 0.99, 0) == 8


@pytest.mark.parametrize("chunk", [1, 3, 7, 23])
def test_replay_holds_the_newest_rows_whole(rng, chunk):
    replay, numbers = Replay(7), np.arange(23)
    for start in range(0, 23, chunk):
        replay.add(x=numbers[start : start + chunk], y=-numbers[start : start + chunk])
    batch = replay.sample(rng, 7)
    assert sorted(batch["x"]) == list(range(16, 23))
    assert (batch["x"] == -batch["y"]).all()


@pytest.mark.parametrize("padded", [False, True])
def test_a_checkpoint_holds_only_the_filled_rows_and_older_ones_restore(padded):
    replay = Replay(5)
    replay.add(x=np.array([1, 2, 3]))
    arrays = snapshot(replay)
    assert arrays["columns/x"].tolist() == [1, 2, 3]
    again = restore(Replay(5), arrays | {"columns/x": np.array([1, 2, 3] + [0, 0] * padded)})
    again.add(x=np.array([4, 5, 6]))
    assert again.columns["x"].tolist() == [6, 2, 3, 4, 5]


def test_prioritised_replay_samples_in_proportion_and_its_weights_undo_that(rng):
    replay = PrioritisedReplay(200)
    slots = replay.add(x=np.arange(150))
    priorities = rng.uniform(0.5, 5, 150)
    replay.prioritise(slots, priorities)
    batch = replay.sample(rng, 100_000)
    shares = np.bincount(batch["x"]) / 100_000
    np.testing.assert_allclose(shares, priorities / priorities.sum(), atol=0.0015)
    np.testing.assert_allclose(
        np.bincount(batch["x"], batch["weight"]) / 100_000, 1 / 150, rtol=0.3
    )
    assert replay.priorities.flat[replay.add(x=np.array([150]))[0]] == priorities.max()


def test_n_step_stops_at_a_termination_and_bootstraps_at_a_time_limit():
    # Two trajectories, interleaved: 1, 2, 4 then the end; 10, 20 then a time limit.
    rewards, discounts = np.array([1.0, 10, 2, 20, 4]), np.array([0.5, 0.5, 0.5, 0.5, 0])
    sums, left, last = n_step(rewards, discounts, np.array([7, 3, 7, 3, 7]), n=2)
    assert sums.tolist() == [2, 20, 4, 20, 4]
    assert left.tolist() == [0.25, 0.25, 0, 0.5, 0]
    assert last.tolist() == [2, 3, 4, 3, 4]
    assert n_step(rewards, discounts, np.array([7, 3, 7, 3, 7]), n=9)[0].tolist() == [
        3,
        20,
        4,
        20,
        4,
    ]


def test_projection_keeps_mass_and_the_mean_inside_the_support(rng):
    atoms = np.linspace(-4, 6, 11)
    masses = rng.dirichlet(np.ones(11), 50)
    for points in (
        rng.uniform(-4, 6, (50, 11)),
        rng.choice(atoms, (50, 11)),
        rng.normal(0, 20, (50, 11)),
    ):
        projected = project(points, masses, atoms)
        assert (projected >= 0).all()
        np.testing.assert_allclose(projected.sum(1), 1)
        np.testing.assert_allclose(
            projected @ atoms, (masses * points.clip(-4, 6)).sum(1), atol=1e-9
        )
    np.testing.assert_allclose(project(np.tile(atoms, (50, 1)), masses, atoms), masses, atol=1e-12)


@pytest.mark.parametrize("head", [Categorical(-9, 9, 9), Mixture(3, np.random.default_rng(0))])
def test_a_density_integrates_to_one_and_has_the_stated_mean(rng, head):
    outputs, at = rng.normal(size=9), np.linspace(-40, 40, 40_001)
    outputs[[0, -1]] = -20  # nothing at the ends of the support, or in a wide Gaussian
    density = head.density(outputs, at)
    assert np.trapezoid(density, at) == pytest.approx(1, abs=1e-3)
    assert np.trapezoid(density * at, at) == pytest.approx(head.mean(outputs), abs=1e-3)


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
