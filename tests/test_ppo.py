"""PPO, against brute force, closed forms, and a loss that is written out again."""

import signal

import numpy as np
import pytest
from conftest import assert_matches_finite_differences, assert_same_run, build, trained

import tinyiborm
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.envs.protocol import Rollout, stack
from tinyiborm.experiments.plans import Plan
from tinyiborm.methods.actor_critic.returns import gae, successors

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
            x = (x.clamp(min=-1) if depth else x) @ matrix + bias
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
    batch, returns = method.estimate(rows), method.returns
    targets = returns["centre"] + np.sqrt(returns["variance"]) * batch["target"][:, 0]
    np.testing.assert_allclose(targets, rows["reward"] + 0.5 * rows[after][:, 0], rtol=1e-5)


def test_an_update_takes_its_epochs_and_its_batches_and_the_critic_learns_the_values():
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
    assert (method.value(rows["own"], rows["own"], rows["behaviour"]) == -4).all()
    method.params["critic"] += 0.1
    method.returns["variance"] = 1.0  # The critic is now wrong, which is no reason to learn.
    assert not method.estimate(play(method, 4))["advantage"].any()


def test_a_learner_with_nothing_to_go_by_keeps_to_each_action_for_a_while():
    class Barren(toys.Endless):
        def step(self, actions):
            return np.zeros(actions.shape), *super().step(actions)[1:]

    for task, repeats in ((toys.Endless(), 1 / 3), (Barren(), (1 / 3 + 0.95 + 0.05 / 3) / 2)):
        method = build("ppo", task, time_limit=100)
        method.estimate(play(method, 1))
        actions = play(method, 100)["action"].reshape(100, -1)
        assert (actions[1:] == actions[:-1]).mean() == pytest.approx(repeats, abs=0.08)
        assert np.bincount(actions.ravel()) / actions.size == pytest.approx(1 / 3, abs=0.06)


def test_moving_the_returns_centre_leaves_the_critics_values_where_they_were(rng):
    method = build("ppo", toys.Cue(), reads="nothing")
    rows = method.estimate(play(method, 5))
    method.returns |= {"variance": 4.0, "rounds": 9}
    before = method.value(rows["own"], rows["own"], rows["behaviour"])
    method.standardised(method.returns["centre"] + np.full(3, 2 / 0.6))  # The spread stays 2.
    assert method.returns["variance"] == pytest.approx(4)
    assert method.value(rows["own"], rows["own"], rows["behaviour"]) == pytest.approx(before)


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
    assert [method.done for _ in method.train()] == [22, 42, 50]  # The first 2 were too few.


def test_it_learns_within_one_long_episode():
    settings = {"steps": 6000, "update_every": 100, "history": 0, "gae_lambda": 0.95}
    method = build("ppo", toys.Endless(), time_limit=6000, **settings)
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


def test_the_entropy_bonus_grows_only_while_the_policy_is_too_sure():
    method = build("ppo", toys.Cue())
    rows, floor = play(method, 1), 0.4 * np.log(3)
    boosts = [
        method.keep_exploring(rows, entropy) or method.entropy_boost
        for entropy in floor + np.array([0.01, -0.01, -0.01, 0.01])
    ]
    assert boosts == pytest.approx([1, 1.2, 1.44, 1.2])


@pytest.mark.parametrize(
    "task, limit",
    [
        ({"env": "CartPole-v1"}, 500),
        ({"env": "CartPole-v1", "time_limit": 100}, 100),
        ({"env": "toys:Echo"}, 1000),
        ({"env": "toys:Endless", "time_limit": 3000}, 3000),
        ({"env": "test_ppo:Hour"}, 60),
        ({"env": "toys:Relay"}, 50),
    ],
)
def test_the_discount_follows_from_the_time_limit(task, limit):
    config = build("ppo", **task).config
    assert config.gamma == pytest.approx(1 - 3 / limit)
    assert config.gae_lambda == pytest.approx({500: 0.96, 1000: 0.98, 3000: 0.98}.get(limit, 0.95))


class Hour(toys.Endless):
    def reset(self, rng, episodes):
        self.time = 0
        super().reset(rng, episodes)

    def step(self, actions):
        self.time += 1
        rewards, teammates, never, _ = super().step(actions)
        return rewards, teammates, never, never | (self.time == 60)


def test_large_observations_get_updates_that_fit_in_memory():
    class Screen(toys.Endless):
        def observe(self):
            return np.zeros((len(self.cues), 2, 20_000), np.float32), super().observe()[1]

    plain, central = (
        Plan.make("ppo", Screen(), central_critic=c, time_limit=1) for c in (False, True)
    )
    assert 2 * 4 * 2 * 60_000 * plain.config.update_every <= 100e6
    assert 1 < central.config.update_every <= plain.config.update_every / 3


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


def test_on_foraging_it_remembers_more_among_partners_and_with_limited_sight():
    assert build("ppo", env="foraging-5x5-2p-1f").config.history == 1
    assert build("ppo", env="foraging-5x5-2p-1f", partners=["top"]).config.history == 3
    assert build("ppo", env="foraging-2s-5x5-2p-1f").config.history == 3
