from copy import deepcopy

import numpy as np
import pytest
from conftest import SMALL, assert_matches_finite_differences, build, trained

from tinyiborm.engine.autodiff import differentiate
from tinyiborm.envs.protocol import Rollout, stack
from tinyiborm.experiments.episodes import make_trial


@pytest.fixture
def method():
    return trained("iborm", lambda1=2.0, lambda2=0.3, lambda3=0.7, code_scale=0.8, **SMALL)


@pytest.fixture
def batch(method, rng):
    return method.replay.sample(rng, 200)


def dense(network, params, x):
    for depth, (weights, bias) in enumerate(network.layers(params)):
        x = (np.maximum(x, 0) if depth else x) @ weights + bias
    return x


def test_the_loss_is_equation_8_written_out(method, batch):
    parts, params, rows = method.bottleneck, method.params, np.arange(200)
    seen, labels = batch["next_behaviour"], np.eye(3)[batch["teammate_actions"]]
    z = 0.8 * np.tanh(dense(parts.encoder, params["encoder"], seen))

    def g(weights, own):
        return dense(method.decision, weights["decision"], np.hstack([own, z.reshape(200, -1)]))

    def information(name, x):
        network, weights = parts.critics[name].network, parts.critics[name].params["critic"]
        joint, apart = (dense(network, weights, np.dstack([v, z])) for v in (x, np.roll(x, 1, 0)))
        return joint.mean() - np.log(np.exp(apart).mean())

    assert 0 < batch["continues"].mean() < 1
    y = batch["reward"] + method.config.gamma * batch["continues"] * g(
        method.target, batch["next_own"]
    ).max(1)
    odds = np.exp(dense(parts.classifier, params["classifier"], z))
    expected = {
        "td_loss": np.mean((y - g(params, batch["own"])[rows, batch["action"]]) ** 2),
        "cross_entropy": -np.log((odds * labels).sum(-1) / odds.sum(-1)).mean(),
        "mi_observation": information("observation", seen),
        "mi_action": information("action", labels),
    }
    assert min(map(abs, expected.values())) > 1e-3  # or a wrong sign could hide
    expected["loss"] = np.dot([2, 1, 0.3, -0.7], list(expected.values()))
    assert method.loss(params, batch) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("algo", ["iborm", "smadron", "smadqn", "dqn"])
@pytest.mark.parametrize("preset", ["stable", "paper"])
def test_gradients_match_finite_differences(algo, preset, rng):
    extra = {"lambda2": 5.0, "lambda3": 5.0} if algo == "iborm" else {}
    method = trained(algo, preset=preset, **SMALL, **extra)
    batch = method.replay.sample(rng, 16)
    terms, grads = differentiate(lambda params: method.loss(params, batch), method.params)
    assert {term.dtype for term in terms.values()} == {np.dtype("float32")}
    y = method.td_target(batch, method.encode(method.params, batch["next_behaviour"]))
    method.td_target = lambda *_: y  # no gradient may flow through the target
    assert_matches_finite_differences(lambda p: method.loss(p, batch)["loss"], method.params, grads)


def test_a_stored_behaviour_shows_the_move_that_its_label_caused(method):
    """Hindsight: a teammate is seen walking to the target that it picked in this transition."""
    rows = method.replay.rows(np.arange(len(method.replay)))
    seen, labels = 15 * rows["next_behaviour"], rows["teammate_actions"]
    targets, now, before = seen[..., :6].reshape(-1, 2, 3, 2), seen[..., 6:8], seen[..., 8:]
    way = np.take_along_axis(targets, labels[..., None, None], 2)[:, :, 0] - before
    length = np.linalg.norm(way, axis=-1, keepdims=True)
    clear = np.abs(length[..., 0] - 2) > 1e-3
    expected = before + way / np.where(length < 2, 1, length)
    np.testing.assert_allclose(now[clear], expected[clear], atol=1e-3)
    np.testing.assert_array_equal(rows["next_own"][:, -3:].argmax(1), rows["action"])
    assert (rows["own"][:, -3:].sum(1) == 0).any()  # φᵗ is from before the action


def test_acting_uses_the_present_observation_of_each_agent_alone(method, rng):
    method.task.reset(rng, 30)
    rollout, states = Rollout(method.task, 30), []
    for _ in rollout.transitions(
        lambda seen: states.append((seen, method.task.observe())) or method.act(seen)
    ):
        np.testing.assert_array_equal(states[-1][0].behaviour, states[-1][1].behaviour)
    seen = states[1][0]
    alone = [method.act(type(seen)(*(part[:, [agent]] for part in seen))) for agent in range(3)]
    np.testing.assert_array_equal(np.hstack(alone), method.act(seen))


def test_a_timeout_bootstraps_and_a_collision_does_not(method, rng):
    def last_rows(act):
        method.task.reset(rng, 1)
        method.task.load(
            np.array([[[[0, 0], [7, 0], [14, 0]], [[0, 14], [7, 14], [14, 14]]]], float), rng
        )
        if act == "stall":
            method.task.time = 29
        picks = np.array([[0, 1, 2] if act == "stall" else [1, 1, 1]])
        rows = stack(list(Rollout(method.task, 1).transitions(lambda _: picks))[-1:])
        return rows, method.td_target(rows, method.encode(method.params, rows["next_behaviour"]))

    rows, y = last_rows("stall")
    assert method.task.time == 30 and rows["continues"].all() and (y != rows["reward"]).all()
    rows, y = last_rows("collide")
    assert (y == rows["reward"]).all()


def test_updates_train_both_critics_up_their_bounds(method, batch):
    before = method.loss(method.params, batch)
    for _ in range(100):
        after = method.update(batch, learning_rate=0.0)  # only the critics move
    for name in ("mi_observation", "mi_action"):
        assert after[name] > before[name] + 0.02


def test_critics_step_first_and_then_stay_frozen(method, batch):
    twin = deepcopy(method)
    twin.bottleneck.fit_critics(twin.params, *twin.evidence(batch))
    assert method.update(batch, 0.01) == twin.loss(twin.params, batch)
    for name, critic in method.bottleneck.critics.items():
        np.testing.assert_array_equal(
            critic.params["critic"], twin.bottleneck.critics[name].params["critic"]
        )


def test_smadron_is_iborm_without_the_information_terms():
    ours, theirs = trained("smadron", **SMALL), trained("iborm", lambda2=0, lambda3=0, **SMALL)
    np.testing.assert_equal(ours.params, theirs.params)


def test_updates_come_every_fifth_step_after_the_warmup():
    method = trained("smadqn", preset="paper", episodes=60, hidden1=8, hidden2=8)
    assert method.optimizer.steps == (method.steps - 200) // 5 > 0


@pytest.mark.parametrize("algo", ["iborm", "smadqn"])
def test_it_fails_untrained_and_learns_from_rewards(algo):
    method = build(algo, episodes=1500)
    assert make_trial(method, 300, seed=0).scores()["success_rate"] < 0.2
    list(method.train())
    assert make_trial(method, 300, seed=0).scores()["success_rate"] > 0.85
