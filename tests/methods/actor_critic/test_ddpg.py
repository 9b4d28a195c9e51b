import numpy as np
import pytest
from conftest import assert_matches_finite_differences, build, needs_extras

from tests.shared.by_hand import Countdown, make_constant, rollout_of, two_transitions
from tests.shared.control import Regulator
from tinyiborm.engine.autodiff import differentiate


@needs_extras
@pytest.mark.parametrize("critic", [None, "scalar", "categorical", "mixture"])
def test_a_deterministic_actor_finds_the_gain_of_a_linear_quadratic_regulator(critic):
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


@needs_extras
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


@needs_extras
def test_actions_are_scaled_to_the_tasks_bounds(rng):
    task = build("ddpg").task
    task.reset(rng, 3)
    task.step(np.float32([-1, 0.25, 1]).reshape(3, 1, 1))
    assert [each.env.unwrapped.last_u for each in task.unwrapped.inner.pool[:3]] == [-2, 0.5, 2]


@needs_extras
def test_an_actor_recovers_from_a_saturated_tanh():
    settings = {"steps": 2000, "warmup": 300, "n_step": 1, "actor_every": 1, "learning_rate": 0.005}
    method = build("ddpg", Regulator(), gamma=0.8, **settings)
    method.actor.layers(method.params["actor"])[-1][1][:] = 30  # the last layer's bias
    list(method.train())
    origin = method.task.normalised("own", np.zeros((1, 1, 1, 1), np.float32))
    at_rest = method.pi(method.params, origin[:, 0, 0])
    assert abs(at_rest.item()) < 0.3


def test_ddpgs_target_takes_both_target_networks():
    method = build("ddpg", Countdown(continuous=True))
    make_constant(method.actor, method.target["actor"], np.arctanh([0.25, 0.5]))
    method.q = lambda params, own, action: action.sum(-1) * (8 if params is method.target else 1)
    loss = method.critic_loss(method.params, two_transitions())["loss"]
    assert loss == pytest.approx(((4 + 0.5 * 6) ** 2 + (-16 + 0.5 * 6) ** 2) / 2)


def test_ddpg_explores_with_the_noise_that_it_is_given():
    method = build("ddpg", Countdown(continuous=True), noise=0.1, warmup=0, n_step=1)
    rollout = rollout_of(method, 1000)
    chosen = method.policy(method.task)
    noise = next(method.collect(rollout))["action"] - chosen.reshape(-1, chosen.shape[-1])
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.1), abs=0.01)
