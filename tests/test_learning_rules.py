"""Each setting and each term of a learning rule does what it says, on numbers worked by hand."""

import numpy as np
import pytest
from conftest import build, trained

from tinyiborm.engine.optim import RMSProp
from tinyiborm.envs.protocol import Observation, Rollout, Step, stack


class Countdown:
    """Two agents see the time. Each step pays one of them 1 and the other -0.5, three times."""

    actions = 2

    def __init__(self, continuous=False):
        self.continuous = continuous

    def reset(self, rng, episodes):
        self.time, self.episodes = 0, episodes

    def observe(self):
        own = np.full((self.episodes, 2, 1), self.time, "f")
        return Observation(own, own[..., None])

    def step(self, actions):
        self.time += 1
        over = np.full(self.episodes, self.time == 3)
        rewards = np.tile([1, -0.5], (self.episodes, 1))
        return Step(rewards, np.zeros((self.episodes, 2, 1), int), over, over & False)

    def keep(self, running):
        self.episodes = running.sum()


def rollout_of(method, episodes=1):
    method.task.reset(method.rng, episodes)
    return Rollout(method.task, episodes)


def make_constant(network, params, outputs):
    """Whatever the network is shown, it now gives these outputs."""
    weights, bias = network.layers(params)[-1]
    weights[:], bias[:] = 0, outputs


def test_a_rounds_scores_are_those_of_the_team_the_average_agent_and_the_worst_off():
    method = build("dqn", Countdown())
    scores = rollout_of(method, 2).finish(method.policy).scores()
    assert scores == {
        "team_return": 1.5,
        "mean_return": 0.75,
        "worst_return": -1.5,
        "mean_steps": 3,
    }


@pytest.mark.parametrize(
    "algo, settings, rewards",
    [
        *((algo, {}, {4, -2}) for algo in ("dqn", "smadqn", "smadron", "iborm", "iborm-vib")),
        ("dqn", {"team_reward": True}, {2}),
        ("vdn", {}, {2}),
        ("qmix", {}, {2}),
        ("ddpg", {}, {4, -2}),
    ],
)
def test_the_replay_holds_rewards_times_reward_scale(algo, settings, rewards):
    method = trained(algo, task=Countdown(algo == "ddpg"), steps=6, reward_scale=4, **settings)
    assert set(method.replay.columns["reward"][: len(method.replay)].tolist()) == rewards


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
def test_a2cs_actor_waits_for_a_reward_or_an_ending_that_differs(rewards, continues, learns):
    method = build("a2c", Countdown())
    make_constant(method.actor, method.params["actor"], np.log([0.25, 0.75]))
    batch = {"own": np.zeros((2, 1), "f"), "action": np.array([0, 1])}
    batch |= {"reward": np.float32(rewards), "continues": np.float32(continues)}
    assert bool(method.loss(method.params, batch, np.float32([3, 1]))["policy_loss"]) == learns


@pytest.mark.parametrize("double, best", [(False, 7), (True, 3)])
def test_vdns_target_is_valued_by_the_target_network_whoever_chooses(double, best):
    method = build("vdn", Countdown(), double=double, gamma=0.5)
    make_constant(method.decision, method.params["decision"], [2, 1])
    make_constant(method.decision, method.target["decision"], [3, 7])
    batch = {"next_own": np.zeros((1, 2, 1), "f"), "remaining": np.ones((1, 2), bool), "reward": 1}
    assert method.td_target(batch, None) == 1 + 0.5 * (best + best)


def two_transitions():
    zeros = dict.fromkeys(["own", "next_own"], np.zeros((2, 1), "f"))
    return zeros | {
        "action": np.zeros((2, 2), "f"),
        "reward": np.float32([4, -16]),
        "discount": np.float32([0.5, 0.5]),
    }


def test_d4pg_weighs_each_error_and_replays_the_larger_more():
    method = build("d4pg", Countdown(continuous=True), critic="scalar", priority=0.5)
    make_constant(method.critic, method.params["critic"], 1)
    make_constant(method.critic, method.target["critic"], 2)
    batch = two_transitions()  # So the TD errors are 4 and -16.
    batch |= {"slot": method.replay.add(**batch), "weight": np.float32([1.5, 0.5])}
    assert method.update(batch)["critic_loss"] == (1.5 * 4**2 + 0.5 * 16**2) / 2
    assert method.replay.priorities.flat[:2] == pytest.approx([2, 4], abs=0.01)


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


def test_the_step_size_falls_to_zero_over_the_last_share_of_the_run():
    settings = {"steps": 8, "warmup": 0, "update_every": 1, "side_by_side": 1, "n_step": 1}
    method, rates = build("dqn", Countdown(), learning_rate=4, anneal=0.5, **settings), []
    step = method.optimizer.step
    method.optimizer.step = lambda params, grads, rate: rates.append(rate) or step(params, grads, 0)
    list(method.train())
    assert rates == pytest.approx([4, 4, 4, 4, 3, 2, 1, 0])


def test_the_authors_settings_give_their_first_weights_and_their_optimiser():
    method = build("smadqn", init="authors", optimizer="rmsprop")
    for weights, bias in method.decision.layers(method.params["decision"]):
        assert weights.std() == pytest.approx(0.3, abs=0.03) and bias == pytest.approx(0.1)
    assert isinstance(method.optimizer, RMSProp)


def test_iborm_vibs_g_reads_the_code_times_code_scale():
    method = build("iborm-vib", Countdown(), code_scale=0.25, code_size=2)
    own, z = np.ones((1, 1), "f"), np.float32([[[4, -8]]])
    expected = method.decision(method.params["decision"], np.float32([[1, 1, -2]]))
    np.testing.assert_allclose(method.g_values(method.params, own, z), expected, rtol=1e-5)


def test_iborm_set_credits_a_pick_with_its_bonus_less_its_cost():
    """The first of two agents picks at random, and the second always takes a third target."""
    method = build("iborm-set", samples=256, keep_bonus=0.5, shaping=0.04, shaping_power=2)
    logits = np.tile(np.float32([[0, 0, -99], [-99, -99, 0]]), (200, 1, 1))
    pairs, last_picks = np.zeros((200, 2, 3, 3), "f"), np.zeros((200, 2, 3), "f")
    pairs[:, 0, 1, 0], last_picks[:, 0, 0] = 10 / 5, 1  # It last took target 0, and 1 is 10 m off.
    lead = 0.5 + 0.04 * 10**2
    credit = method.advantages(logits, pairs, last_picks)[:, 0].mean(0)
    assert credit == pytest.approx([lead / 4, -lead / 4, 0], abs=0.02)
