import os
import signal
import sys

import numpy as np
import pytest
from conftest import (
    alive,
    assert_matches_finite_differences,
    build,
    children,
    cli,
    refused,
    rows_logged,
    spawn,
    trained,
    wait_until,
)

import tinyiborm
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.ops import softmax
from tinyiborm.envs.protocol import FullTask, Observation, Rollout, Step, stack
from tinyiborm.methods.actor_critic import d4pg
from tinyiborm.methods.actor_critic.a3c import Worker
from tinyiborm.methods.actor_critic.d4pg import D4pgConfig
from tinyiborm.methods.actor_critic.workers import Job, SharedArrays

pytest.importorskip("gymnasium")


class Toy(FullTask):
    """One learner, who sees `self.x`."""

    def observe(self):
        return Observation(
            self.x[:, None].astype(np.float32), np.zeros((len(self.x), 1, 0, 0), "f")
        )

    def keep(self, running):
        self.x = self.x[running]

    def ending(self, rewards, terminated=False, truncated=False):
        count = len(self.x)
        return Step(
            rewards[:, None],
            np.zeros((count, 1, 0), int),
            np.full(count, terminated),
            np.full(count, truncated),
        )


class TwoChoices(Toy):
    """The first action chooses the second state; the second action is paid by a table."""

    actions, pay = 2, np.array([[0.0, 1], [3, -1], [0, 2]])

    def reset(self, rng, episodes):
        self.x = np.tile([1, 0, 0], (episodes, 1))

    def step(self, actions):
        state = self.x.argmax(1)
        self.x = np.eye(3)[1 + actions[:, 0]]
        return self.ending(self.pay[state, actions[:, 0]], terminated=state[0] > 0)


class Regulator(Toy):
    """x' = x + u, at a cost of x² + u²."""

    actions, continuous = 1, True

    def reset(self, rng, episodes):
        self.x, self.time = rng.uniform(-1, 1, (episodes, 1)), 0

    def step(self, actions):
        cost = (self.x**2 + actions[:, 0] ** 2).sum(1)
        self.x, self.time = self.x + actions[:, 0], self.time + 1
        return self.ending(-cost, truncated=self.time == 3)


def test_a2c_estimates_the_exact_policy_gradient(rng):
    settings = {
        "gamma": 1.0,
        "entropy": 0.0,
        "reward_scale": 1.0,
        "standardise": False,
        "n_step": 2,
        "hidden1": 6,
        "hidden2": 6,
    }
    method = build("a2c", task := TwoChoices(), **settings)
    method.params["actor"] = rng.normal(0, 0.4, method.actor.size).astype(np.float32)
    task.reset(rng, 200_000)
    rollout = Rollout(task, 200_000)
    batch = stack(list(rollout.transitions(method.explore)))
    _, grads = differentiate(lambda p: method.loss(p, batch, method.returns(batch)), method.params)

    def expected_return(params):  # over all four trajectories
        p = softmax(method.actor(params["actor"], np.eye(3)))
        return p[0] @ (task.pay[0] + (p[1:] * task.pay[1:]).sum(1))

    estimate = {"actor": -2 * grads["actor"]}  # the loss is a mean over two steps
    assert_matches_finite_differences(
        expected_return, {"actor": method.params["actor"]}, estimate, 0.06
    )


def test_a2c_gradients_match_finite_differences(rng):
    method = trained("a2c", episodes=16, entropy=0.5)
    method.task.reset(rng, 2)
    rollout = Rollout(method.task, 2)
    batch = stack(list(rollout.transitions(method.explore)))
    returns = method.returns(batch)
    _, grads = differentiate(lambda p: method.loss(p, batch, returns), method.params)
    for name, term in (("actor", "loss"), ("critic", "value_loss")):  # advantages carry no gradient

        def loss(params, term=term):
            return method.loss(method.params | params, batch, returns)[term] * (
                1 if term == "loss" else 0.5
            )

        assert_matches_finite_differences(loss, {name: method.params[name]}, {name: grads[name]})


@pytest.mark.parametrize("critic", [None, "scalar", "categorical", "mixture"])
def test_it_finds_the_gain_of_a_linear_quadratic_regulator(critic):
    settings = {
        "steps": 2500,
        "warmup": 500,
        "gamma": 0.8,
        "target_rate": 0.05,
    }
    settings |= {"hidden1": 32, "hidden2": 32, "learning_rate": 0.005, "anneal": 1.0}
    settings |= {"n_step": 1, "actor_every": 1, "batch_size": 256, "noise": 0.5}
    algo, extra = ("d4pg", {"critic": critic, "workers": 1}) if critic else ("ddpg", {})
    method = build(algo, Regulator(), **settings, **extra)
    list(method.train())
    cost = 1.0
    for _ in range(100):  # Riccati's equation
        gain = 0.8 * cost / (1 + 0.8 * cost)
        cost = 1 + gain
    x = np.linspace(-0.8, 0.8, 17, dtype=np.float32)
    rescaled = method.task.normalised("own", x[:, None, None, None])
    pushes = method.pi(method.params, rescaled[:, 0, 0])[:, 0]
    assert -np.polyfit(x, pushes, 1)[0] == pytest.approx(gain, abs=0.08)


@pytest.mark.parametrize("critic", [None, "scalar", "categorical", "mixture"])
def test_ddpg_and_d4pg_gradients_match_finite_differences(critic, rng):
    method = build("d4pg", critic=critic) if critic else build("ddpg")
    for params in (method.params, method.target):
        params.update({name: getattr(method, name).init(rng, 0.3) for name in params})
    shapes = {
        "own": (16, 3),
        "next_own": (16, 3),
        "action": (16, 1),
        "reward": 16,
        "discount": 16,
        "weight": 16,
    }
    batch = {name: rng.random(shape, np.float32) for name, shape in shapes.items()}
    for name in ("actor", "critic"):

        def loss(params, name=name):
            method.rng = np.random.default_rng(0)  # the mixture samples its target
            return getattr(method, f"{name}_loss")(params, batch)

        params = {name: method.params[name]}
        assert_matches_finite_differences(
            lambda p: loss(p)["loss"], params, differentiate(loss, params)[1]
        )


def test_a_d4pg_actor_bootstraps_from_the_last_state_at_a_time_limit():
    actor = d4pg.Worker(
        D4pgConfig(side_by_side=1, n_step=2, gamma=0.5, reward_scale=1.0), Regulator()
    )
    (rows,) = actor((Job(0, 0, {}), actor.params["actor"])).results
    rewards = -(rows["own"] ** 2 + rows["action"] ** 2)[:, 0]
    np.testing.assert_allclose(rows["reward"], rewards + 0.5 * np.append(rewards[1:], 0), 1e-6)
    assert rows["discount"].tolist() == [0.25, 0.25, 0.5]
    end = rows["own"][2] + rows["action"][2]
    np.testing.assert_allclose(rows["next_own"], [rows["own"][2], end, end], atol=1e-6)


def test_actions_are_scaled_to_the_tasks_bounds(rng):
    task = build("ddpg").task
    task.reset(rng, 3)
    task.step(np.float32([-1, 0.25, 1]).reshape(3, 1, 1))
    assert [each.env.unwrapped.last_u for each in task.unwrapped.inner.pool[:3]] == [-2, 0.5, 2]


def test_other_workers_never_see_a_negative_mean_square():
    """Its root would be NaN. We look at shared memory between every two lines of an update."""
    parent = build("a3c", env="CartPole-v1")
    adam, lowest = parent.optimizer, []
    shared = [SharedArrays(part) for part in (parent.params, adam.m, adam.v)]
    worker, squares = Worker(parent.config, parent.task, shared), shared[2].views()

    def look(*_):
        lowest.append(min(square.min() for square in squares.values()))
        return look

    tracer = sys.gettrace()
    sys.settrace(look)
    worker.apply({name: np.ones_like(value) for name, value in parent.params.items()}, 0.1)
    sys.settrace(tracer)
    assert min(lowest) == 0 and lowest[-1] == pytest.approx(1 - adam.beta2, rel=1e-3)


@pytest.mark.parametrize("algo", ["a2c", "a3c"])
def test_it_learns_to_balance_the_pole_for_longer(algo, tmp_path):
    tinyiborm.train(algo, tmp_path, env="CartPole-v1", steps=60_000)
    # A3C's last weights depend on how its workers were timed, so we judge many rounds.
    returns = np.genfromtxt(tmp_path / "metrics.csv", delimiter=",", names=True)["mean_return"]
    assert np.nanmean(returns[len(returns) // 2 :]) > 70  # Random play lasts 22 steps.


@pytest.mark.parametrize(
    "command, cause",
    [
        ("a2c --env Pendulum-v1", "discrete"),
        ("ddpg --env CartPole-v1", "continuous"),
        ("a2c --env Nothing-v0", "Nothing"),
        ("a2c --env CartPole-v1 --agents 3", "--agents"),
        ("ddpg --workers 2", "--workers"),
        ("d4pg --critic scalar --atoms 9", "--atoms"),
    ],
)
def test_the_wrong_task_or_flag_is_named(command, cause, tmp_path):
    assert cause in refused("train", "--out", tmp_path / "run", "--algo", *command.split())
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("algo, env", [("a3c", "CartPole-v1"), ("d4pg", "Pendulum-v1")])
def test_a_dead_worker_leaves_a_run_that_resumes_and_no_process_outlives_it(algo, env, tmp_path):
    process = spawn("train", "--algo", algo, "--env", env, "--steps", 10**7, "--out", tmp_path)
    wait_until(lambda: rows_logged(tmp_path) >= 2)
    first, second = children(process.pid)
    os.kill(first, signal.SIGKILL)
    message = process.communicate()[1]
    assert process.returncode == 1 and "a worker died" in message and "Traceback" not in message
    assert not alive(second) and tinyiborm.load(tmp_path).done > 0

    logged, process = rows_logged(tmp_path), spawn("train", "--resume", "--out", tmp_path)
    wait_until(lambda: rows_logged(tmp_path) > logged)
    workers = children(process.pid)
    process.kill()
    process.communicate()
    wait_until(lambda: not any(map(alive, workers)), seconds=30)
    assert cli("plot", tmp_path, "--all", "--out", tmp_path / "curves.png").exit_code == 0


def test_an_actor_comes_back_from_where_tanh_is_flat():
    settings = {"steps": 2000, "warmup": 300, "n_step": 1, "actor_every": 1, "learning_rate": 0.005}
    method = build("ddpg", Regulator(), gamma=0.8, **settings)
    method.actor.layers(method.params["actor"])[-1][1][:] = 30  # the last layer's bias
    list(method.train())
    origin = method.task.normalised("own", np.zeros((1, 1, 1, 1), np.float32))
    at_rest = method.pi(method.params, origin[:, 0, 0])
    assert abs(at_rest.item()) < 0.3
