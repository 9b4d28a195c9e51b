import numpy as np
import pytest
from conftest import assert_matches_finite_differences, build, needs_extras, trained

import tinyiborm
from tests.shared.by_hand import Countdown, make_constant, rollout_of
from tests.shared.control import Toy
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.ops import softmax
from tinyiborm.envs.protocol import Rollout, stack


def test_a2cs_return_scales_rewards_and_bootstraps_until_the_episode_ends():
    method = build("a2c", Countdown(), reward_scale=4, gamma=0.5, n_step=2)
    make_constant(method.critic, method.params["critic"], 100)
    batch = stack(list(rollout_of(method).transitions(method.explore)))
    assert method.task.largest_return == 1 + 0.5 + 0.25
    rewards = np.array([4 + 2, -2 - 1, 4 + 2, -2 - 1, 4, -2]) / 1.75
    assert method.returns(batch) == pytest.approx(rewards + [25, 25, 0, 0, 0, 0])


def test_a2cs_loss_rewards_entropy():
    method = build("a2c", Countdown(), entropy=0.3, standardise=False, wait_for_signal=False)
    make_constant(method.actor, method.params["actor"], np.log([0.25, 0.75]))
    make_constant(method.critic, method.params["critic"], 1)
    batch = {"own": np.zeros((1, 1), "f"), "action": np.array([0])}
    entropy = -0.25 * np.log(0.25) - 0.75 * np.log(0.75)
    loss = method.loss(method.params, batch, np.float32([3]))["loss"]
    assert loss == pytest.approx(-2 * np.log(0.25) + 0.5 * 2**2 - 0.3 * entropy)


def test_standardised_advantages_ignore_the_returns_origin_and_unit():
    method = build("a2c", Countdown(), standardise=True, wait_for_signal=False)
    make_constant(method.actor, method.params["actor"], np.log([0.25, 0.75]))
    make_constant(method.critic, method.params["critic"], 1)
    batch = {"own": np.zeros((2, 1), "f"), "action": np.array([0, 1])}
    for returns in ([3, 1], [700, -20]):
        loss = method.loss(method.params, batch, np.float32(returns))["policy_loss"]
        assert loss == pytest.approx((-np.log(0.25) + np.log(0.75)) / 2)


@pytest.mark.parametrize(
    "rewards, continues, learns",
    [([1, 1], [1, 1], False), ([1, 2], [1, 1], True), ([1, 1], [1, 0], True)],
)
def test_a2cs_actor_is_not_trained_until_rewards_or_endings_vary(rewards, continues, learns):
    method = build("a2c", Countdown())
    make_constant(method.actor, method.params["actor"], np.log([0.25, 0.75]))
    batch = {"own": np.zeros((2, 1), "f"), "action": np.array([0, 1])}
    batch |= {"reward": np.float32(rewards), "continues": np.float32(continues)}
    assert bool(method.loss(method.params, batch, np.float32([3, 1]))["policy_loss"]) == learns


class TwoChoices(Toy):
    """The first action chooses the second state; the second action is paid by a table."""

    actions, pay = 2, np.array([[0.0, 1], [3, -1], [0, 2]])

    def reset(self, rng, episodes):
        self.x = np.tile([1, 0, 0], (episodes, 1))

    def step(self, actions):
        state = self.x.argmax(1)
        self.x = np.eye(3)[1 + actions[:, 0]]
        return self.ending(self.pay[state, actions[:, 0]], terminated=state[0] > 0)


@needs_extras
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


@needs_extras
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


@needs_extras
@pytest.mark.parametrize("algo", ["a2c", "a3c"])
def test_an_actor_critic_learns_to_balance_the_pole_for_longer(algo, tmp_path):
    tinyiborm.train(algo, tmp_path, env="CartPole-v1", steps=60_000)
    # A3C's last weights depend on how its workers were timed, so we judge many rounds.
    returns = np.genfromtxt(tmp_path / "metrics.csv", delimiter=",", names=True)["mean_return"]
    assert np.nanmean(returns[len(returns) // 2 :]) > 70  # Random play lasts 22 steps.


@pytest.mark.parametrize("waits, repeats", [(False, 1 / 2), (True, (1 / 2 + 0.95 + 0.05 / 2) / 2)])
def test_a2c_keeps_to_its_actions_while_it_waits_for_a_signal(waits, repeats):
    class Barren(Countdown):
        def step(self, actions):
            step = super().step(actions)
            return step._replace(rewards=0 * step.rewards, terminated=step.truncated)

    method = build("a2c", Barren(), time_limit=40, n_step=20, wait_for_signal=waits)
    batches = []
    method.update = batches.append
    list(method.learn_from(rollout_of(method, 200)))
    actions = batches[1]["action"].reshape(20, -1)
    assert (actions[1:] == actions[:-1]).mean() == pytest.approx(repeats, abs=0.05)
