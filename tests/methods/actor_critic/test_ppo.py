"""PPO, against brute force, closed forms, and a loss that is written out again."""

import math
import signal
from statistics import NormalDist

import numpy as np
import pytest
from conftest import assert_matches_finite_differences, assert_same_run, build, trained

import tinyiborm
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.envs.protocol import Rollout, stack

pytest.importorskip("pettingzoo")

import toys


def play(method, episodes):
    method.task.reset(method.rng, episodes)
    return stack(list(method.collect(Rollout(method.task, episodes))))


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
            x = (x.clamp(min=0) if depth else x) @ matrix + bias
        return x

    forbidden = given["own"][:, :4] == 0
    logits = network("actor", given["own"]).masked_fill(forbidden, -torch.inf)
    policy = torch.distributions.Categorical(logits=logits)
    ratio = torch.exp(policy.log_prob(given["action"]) - given["old_log_p"])
    assert (ratio > 1.1).any() and (ratio < 0.9).any() and ((ratio - 1).abs() < 0.1).any()
    gain = torch.min(ratio * given["advantage"], ratio.clamp(0.9, 1.1) * given["advantage"])
    error = torch.nn.functional.mse_loss(
        network("critic", given.get("state", given["own"])), given["target"]
    )
    loss = -gain.mean() + error - 0.3 * 0.75 * policy.entropy().mean()
    loss.backward()
    assert terms["loss"] == pytest.approx(loss.item(), rel=1e-4)
    for name, grad in grads.items():
        np.testing.assert_allclose(grad, weights[name].grad, atol=1e-5)


def test_the_loss_is_the_clipped_objective_written_out(rng):
    method = build("ppo", toys.Cue(), entropy=0.3, clip=0.1, steps=100, reads="nothing")
    method.done, batch = 25, method.estimate(play(method, 40))
    method.params["actor"] += rng.normal(0, 0.05, method.actor.size).astype(np.float32)
    odds = np.exp(method.actor(method.params["actor"], batch["own"]).astype(float))
    p, gains = odds / odds.sum(1, keepdims=True), []
    for row, action, old, advantage in zip(
        p, *map(batch.get, ["action", "old_log_p", "advantage"]), strict=True
    ):
        ratio = row[action] / np.exp(old)
        gains.append(advantage * (min(ratio, 1.1) if advantage > 0 else max(ratio, 0.9)))
    error = np.mean((method.critic(method.params["critic"], batch["own"]) - batch["target"]) ** 2)
    expected = -np.mean(gains) + error + 0.3 * 0.75 * np.mean((p * np.log(p)).sum(1))
    terms, grads = differentiate(lambda params: method.loss(params, batch), method.params)
    assert terms["loss"] == pytest.approx(expected, rel=1e-4)
    assert_matches_finite_differences(lambda p: method.loss(p, batch)["loss"], method.params, grads)


@pytest.mark.parametrize("central", [False, True])
def test_a_cut_off_step_bootstraps_from_the_state_after_it(central):
    method = build("ppo", toys.Endless(), time_limit=1, gamma=0.5, central_critic=central)
    method.value = lambda state, *_: state[:, 0]
    rows = play(method, 4)
    now, after = ("state", "next_state") if central else ("own", "next_own")
    rows[after] = rows[now] + 10
    targets = method.value_scale.values(method.estimate(rows)["target"][:, 0])
    np.testing.assert_allclose(targets, rows["reward"] + 0.5 * rows[after][:, 0], rtol=1e-5)


def test_an_update_runs_its_epochs_and_minibatches_and_the_critic_learns_the_values():
    settings = {"steps": 3200, "update_every": 64, "batch_size": 32, "epochs": 3, "gamma": 0.0}
    method = trained("ppo", task=toys.Endless(), time_limit=1, reads="nothing", **settings)
    assert method.optimizer.steps == pytest.approx(3200 * 2 / 32 * 3, abs=12)

    class Tips(toys.Cue):
        def step(self, actions):
            return 1.0 * self.cues, *super().step(actions)[1:]

    rows = play(method := trained("ppo", task=Tips(), **settings), 20)
    values = method.value(rows["own"], rows["own"], rows["behaviour"])
    np.testing.assert_allclose(values, rows["reward"], atol=0.05)


def test_targets_stop_where_an_agent_leaves_and_bootstrap_where_time_runs_out():
    method = build("ppo", toys.Relay(), gamma=0.5, gae_lambda=0.5)
    method.value = lambda state, *_: np.full(len(state), 8.0)
    rows = play(method, 1)  # The scout acts once, and the chief three times.
    rows["reward"][:] = 1, 2, 3, 4
    batch = method.estimate(rows)
    errors = np.array([1 - 8, 2 + 4 - 8, 3 + 4 - 8, 4 + 4 - 8])
    advantages = errors + [0, errors[2] / 4 + errors[3] / 16, errors[3] / 4, 0]
    targets = method.value_scale.values(batch["target"][:, 0])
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
    assert (method.value(rows["own"], rows["own"], rows["behaviour"]) == -4).all()
    method.params["critic"] += 0.1
    method.value_scale.variance = 1.0  # The critic is now wrong, which is no reason to learn.
    assert not method.estimate(play(method, 4))["advantage"].any()


def test_a_learner_with_no_reward_signal_repeats_each_action_for_a_while():
    class Barren(toys.Endless):
        def step(self, actions):
            return np.zeros(actions.shape), *super().step(actions)[1:]

    for task, repeats in ((toys.Endless(), 1 / 3), (Barren(), (1 / 3 + 0.95 + 0.05 / 3) / 2)):
        method = build("ppo", task, time_limit=100)
        method.estimate(play(method, 1))
        actions = play(method, 100)["action"].reshape(100, -1)
        assert (actions[1:] == actions[:-1]).mean() == pytest.approx(repeats, abs=0.08)
        assert np.bincount(actions.ravel()) / actions.size == pytest.approx(1 / 3, abs=0.06)


def test_the_logged_diagnostics_are_as_defined():
    method = build("ppo", toys.Cue(), gamma=0.0)
    method.value = lambda state, *_: np.float32([1, 2, 2, 3])
    rows = play(method, 2) | {"reward": np.float32([0, 2, 2, 4])}
    method.estimate(rows)
    ratios = np.array([0.5, 0.9, 1.1, 1.5])
    assert method.diagnostics(np.log(ratios)) == pytest.approx(
        {
            "approx_kl": np.mean(ratios - 1 - np.log(ratios)),
            "clip_fraction": 0.5,
            "explained_variance": 1 - 0.5 / 2,
        }
    )


class Aim(toys.Cue):
    """Each learner is to push by -0.5, 0 or 0.5, as its cue says, in both directions."""

    actions, continuous = 2, True

    def step(self, actions):
        assert np.abs(actions).max() <= 1
        misses = np.square(actions - (self.cues[..., None] - 1) / 2).sum(-1)
        _, teammates, terminated, truncated, _ = super().step(self.cues)
        return -misses, 0 * teammates, terminated, truncated


def test_the_gaussian_loss_is_the_clipped_objective_written_out(rng):
    method = build("ppo", Aim(), entropy=0.3, clip=0.1, anneal=0.0, reads="nothing")
    batch = method.estimate(play(method, 40))
    assert np.abs(batch["action"]).max() > 1  # It learns from the action before the clipping.
    assert method.loss(method.params, batch)["approx_kl"] == pytest.approx(0, abs=1e-9)
    method.params["actor"] += rng.normal(0, 0.15, method.actor.size).astype(np.float32)
    method.params["log_std"] += np.float32([0.2, -0.1])
    means, stds = (
        method.actor(method.params["actor"], batch["own"]),
        np.exp(method.params["log_std"]),
    )
    gains, beyond = [], np.square(means - means.clip(-1, 1)).sum(1).mean()
    for row, action, old, advantage in zip(
        means, *map(batch.get, ["action", "old_log_p", "advantage"]), strict=True
    ):
        densities = (NormalDist(m, s).pdf(a) for m, s, a in zip(row, stds, action, strict=True))
        ratio = math.prod(densities) / np.exp(old)
        gains.append(advantage * (min(ratio, 1.1) if advantage > 0 else max(ratio, 0.9)))
    error = np.mean((method.critic(method.params["critic"], batch["own"]) - batch["target"]) ** 2)
    entropy = np.log(2 * np.pi * np.e * stds**2).sum() / 2
    terms, grads = differentiate(lambda params: method.loss(params, batch), method.params)
    assert beyond > 0.01
    expected = -np.mean(gains) + error - 0.3 * entropy + 0.1 * beyond
    assert terms["loss"] == pytest.approx(expected, rel=1e-4)
    assert_matches_finite_differences(lambda p: method.loss(p, batch)["loss"], method.params, grads)


def test_a_team_learns_continuous_actions_and_is_scored_on_their_means(tmp_path):
    tinyiborm.train("ppo", tmp_path, task=Aim(), steps=25_000, update_every=200)
    scores = tinyiborm.evaluate(tmp_path, task=Aim())
    assert scores["mean_return"] > -0.01 and "sampled" not in scores


def test_a_reader_that_classifies_actions_is_refused_continuous_ones():
    with pytest.raises(tinyiborm.UserError, match="needs discrete"):
        build("ppo", Aim(), reads="belief")


def test_the_mine_critics_are_trained():
    method = build("ppo", env="levers", reads="code", steps=400, update_every=200)
    before = {name: each.params["critic"].copy() for name, each in method.estimators.items()}
    list(method.train())
    for name, each in method.estimators.items():
        assert each.optimizer.steps == method.optimizer.steps
        assert (each.params["critic"] != before[name]).any()


def test_a_central_critic_sees_all_agents_with_its_own_first():
    method = build("ppo", env="foraging-6x6-3p-1f", central_critic=True)
    assert method.state(np.array([[[1], [2], [3]]])).tolist() == [[[1, 2, 3], [2, 3, 1], [3, 1, 2]]]


def test_ppo_learns_with_masks_and_leaving_agents_and_samples_from_its_generator():
    method = trained("ppo", task=toys.Relay(), steps=8000, update_every=100)

    def returns(seed):
        method.rng = np.random.default_rng(seed)
        method.task.reset(np.random.default_rng(0), 50)
        return Rollout(method.task, 50).finish(method.policy).returns

    assert (returns(0).mean(0) > [0.9, 2.7]).all()
    method.params["actor"] *= 0
    assert (returns(0) == returns(0)).all() and (returns(0) != returns(1)).any()


def test_a_rollout_has_enough_episodes_to_fill_an_update():
    method = build("ppo", toys.Endless(), time_limit=10, update_every=200, episodes=50)
    assert [method.done for _ in method.train()] == [22, 42, 50]  # The first 2 were too few.


def test_ppo_learns_within_one_long_episode():
    class Changing(toys.Endless):
        """The cues change at every step, so that one episode shows all three."""

        def step(self, actions):
            outcome = super().step(actions)
            self.cues = (self.cues + 1) % 3
            return outcome

    settings = {"steps": 6000, "update_every": 100, "history": 0}
    method = build("ppo", Changing(), time_limit=6000, **settings)
    assert len(list(method.train())) == 1
    method.task.reset(method.rng, 100)
    assert method.task.step(method.policy(method.task)).rewards.mean() > 0.9


def test_one_large_penalty_does_not_hide_the_small_rewards():
    class Fined(toys.Cue):
        actions = 4

        def step(self, actions):
            rewards, *rest = super().step(actions)
            return np.where(actions == 3, -10_000, rewards), *rest

    method = trained("ppo", task=Fined(learners=1), steps=60_000, update_every=500)
    assert play(method, 200)["reward"].mean() * method.task.reward_unit > 0.95


def test_each_agent_learns_from_its_own_reward_unless_the_user_says_otherwise():
    for words, shared in [
        ({}, False),
        ({"team_reward": True}, True),
        ({"interests": "shared"}, True),
    ]:
        rewards = play(build("ppo", toys.Cue(), **words), 50)["reward"].reshape(50, 2)
        assert (rewards[:, 0] == rewards[:, 1]).all() == shared and rewards.max() == 1 + shared


@pytest.mark.parametrize(
    "task",
    [
        {"env": "foraging-2s-6x6-2p-1f"},
        {"env": "toys:Endless", "time_limit": 300},
        {"env": "levers", "reads": "code"},
        {"env": "CartPole-v1", "history": 2},
        {"env": "Pendulum-v1", "time_limit": 30},
    ],
)
def test_resume_is_exact(task, tmp_path):
    settings = task | {"steps": 3000, "update_every": 400}

    def interrupt(method, _):
        if method.done > 1000:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tinyiborm.train("ppo", tmp_path / "broken", watch=interrupt, **settings)
    assert 0 < tinyiborm.load(tmp_path / "broken").done < 3000
    tinyiborm.train(out=tmp_path / "broken", resume=True)
    assert_same_run(tinyiborm.train("ppo", tmp_path / "whole", **settings), tmp_path / "broken")
