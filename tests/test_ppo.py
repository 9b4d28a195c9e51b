"""PPO, against brute force, closed forms, and a loss that is written in PyTorch."""

import signal

import numpy as np
import pytest
from conftest import assert_same_run, build, trained

import tinyiborm
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.envs.protocol import Rollout
from tinyiborm.methods.actor_critic.ppo import gae
from tinyiborm.methods.actor_critic.returns import successors

toys = pytest.importorskip("toys")


def test_gae_is_the_weighted_sum_of_a_trajectorys_later_errors(rng):
    streams, errors = rng.integers(5, size=200), rng.normal(size=200)
    decays = 0.9 * (rng.random(200) > 0.05)
    expected = np.zeros(200)
    for start in range(200):
        weight = 1.0
        for row in start + np.flatnonzero(streams[start:] == streams[start]):
            expected[start] += weight * errors[row]
            weight *= decays[row]
    np.testing.assert_allclose(gae(errors, decays, successors(streams)), expected)


def play(method, episodes):
    method.task.reset(method.rng, episodes)
    return method.collect(Rollout(method.task, episodes))


@pytest.mark.parametrize("central", [False, True])
def test_the_loss_and_its_gradient_are_pytorchs(central, rng):
    torch = pytest.importorskip("torch")
    method = build("ppo", toys.Relay(), central_critic=central, entropy=0.3, clip=0.1, steps=100)
    method.done, batch = 25, method.estimate(play(method, 20))
    method.params["actor"] += rng.normal(0, 0.05, method.actor.size).astype(np.float32)
    terms, grads = differentiate(lambda params: method.loss(params, batch), method.params)

    weights = {name: torch.tensor(flat, requires_grad=True) for name, flat in method.params.items()}
    given = {name: torch.tensor(column) for name, column in batch.items()}

    def network(name, x):
        for depth, (matrix, bias) in enumerate(getattr(method, name).layers(weights[name])):
            x = (x.clamp(min=-1) if depth else x) @ matrix + bias
        return x

    forbidden = given["own"][:, :4] == 0
    logits = network("actor", given["own"]).masked_fill(forbidden, -torch.inf)
    policy = torch.distributions.Categorical(logits=logits)
    ratio = torch.exp(policy.log_prob(given["action"]) - given["old_log_p"])
    assert (ratio > 1.1).any() and (ratio < 0.9).any() and ((ratio - 1).abs() < 0.1).any()
    gain = torch.min(ratio * given["advantage"], ratio.clamp(0.9, 1.1) * given["advantage"])
    error = torch.nn.functional.mse_loss(network("critic", given["state"]), given["target"])
    loss = -gain.mean() + error - 0.3 * 0.75 * policy.entropy().mean()
    loss.backward()
    assert terms["loss"] == pytest.approx(loss.item(), rel=1e-4)
    for name, grad in grads.items():
        np.testing.assert_allclose(grad, weights[name].grad, atol=1e-5)


def test_targets_stop_where_an_agent_leaves_and_bootstrap_where_time_runs_out():
    method = build("ppo", toys.Relay(), gamma=0.5, gae_lambda=0.5)
    method.value = lambda state: np.full(len(state), 8.0)
    rows = play(method, 1)  # The scout acts once, and the chief three times.
    rows["reward"][:] = 1, 2, 3, 4
    batch, returns = method.estimate(rows), method.returns
    errors = np.array([1 - 8, 2 + 4 - 8, 3 + 4 - 8, 4 + 4 - 8])
    advantages = errors + [0, errors[2] / 4 + errors[3] / 16, errors[3] / 4, 0]
    targets = returns["centre"] + np.sqrt(returns["variance"]) * batch["target"][:, 0]
    np.testing.assert_allclose(targets, 8 + advantages, rtol=1e-6)
    np.testing.assert_allclose(
        batch["advantage"] * advantages.std(), advantages - advantages.mean()
    )
    assert method.loss(method.params, batch)["policy_loss"] == pytest.approx(0, abs=1e-6)


def test_a_reward_that_never_varies_gives_the_exact_value_at_once():
    class Toll(toys.Endless):
        def step(self, actions):
            return -np.ones(actions.shape), *super().step(actions)[1:]

    method = build("ppo", Toll(), time_limit=30, gamma=0.75, team_reward=False)
    method.estimate(rows := play(method, 4))
    assert (method.value(rows["state"]) == -4).all()


def test_a_central_critic_sees_all_agents_with_its_own_first():
    method = build("ppo", env="foraging-6x6-3p-1f", central_critic=True)
    assert method.state(np.array([[[1], [2], [3]]])).tolist() == [[[1, 2, 3], [2, 3, 1], [3, 1, 2]]]


def test_it_learns_with_masks_and_leavers_and_samples_from_its_generator():
    method = trained("ppo", task=toys.Relay(), steps=8000, update_every=100)

    def returns(seed):
        method.rng = np.random.default_rng(seed)
        method.task.reset(np.random.default_rng(0), 50)
        return Rollout(method.task, 50).finish(method.policy).returns

    assert (returns(0).mean(0) > [0.9, 2.7]).all()
    method.params["actor"] *= 0
    assert (returns(0) == returns(0)).all() and (returns(0) != returns(1)).any()


def test_a_round_has_as_many_episodes_as_fill_it():
    method = build("ppo", toys.Endless(), time_limit=10, update_every=200, episodes=50)
    assert [method.done for _ in method.train()] == [1, 21, 41, 50]


def test_the_teams_reward_is_the_default_unless_agents_compete():
    assert build("ppo", toys.Cue()).config.team_reward
    assert not build("ppo", toys.Cue(), interests="opposed").config.team_reward


def test_resume_is_exact(tmp_path):
    settings = {"env": "foraging-2s-6x6-2p-1f", "steps": 3000, "update_every": 400}

    def interrupt(method, _):
        if method.done > 1000:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tinyiborm.train("ppo", tmp_path / "broken", watch=interrupt, **settings)
    assert 0 < tinyiborm.load(tmp_path / "broken").done < 3000
    tinyiborm.train(out=tmp_path / "broken", resume=True)
    assert_same_run(tinyiborm.train("ppo", tmp_path / "whole", **settings), tmp_path / "broken")
