from copy import deepcopy

import numpy as np
import pytest
from conftest import (
    ROOT,
    SMALL,
    assert_matches_finite_differences,
    build,
    navigation_scores,
    needs_extras,
    trained,
)

from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.ops import mean
from tinyiborm.engine.optim import RMSProp
from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.protocol import Rollout, stack
from tinyiborm.methods import METHODS
from tinyiborm.methods.iborm import Iborm, IbormConfig


@pytest.fixture
def method():
    return trained("iborm", lambda1=2.0, lambda2=0.3, lambda3=0.7, code_scale=0.8, **SMALL)


@pytest.fixture
def batch(method, rng):
    return method.replay.sample(rng, 200)


def code(method, params, batch):
    return method.encode(params, batch["next_behaviour"]) if hasattr(method, "encode") else None


def loss_of(method, batch, params=None, y=None):
    params = params or method.params
    z = code(method, params, batch)
    y = method.td_target(batch, stop_gradient(z)) if y is None else y
    return method.loss(params, batch, z, y)


def dense(network, params, x):
    for depth, (weights, bias) in enumerate(network.layers(params)):
        x = (np.maximum(x, 0) if depth else x) @ weights + bias
    return x


def test_the_loss_is_equation_8_written_out(method, batch):
    params, rows = method.params, np.arange(200)
    seen, labels = batch["next_behaviour"], np.eye(3)[batch["teammate_actions"]]
    z = 0.8 * np.tanh(dense(method.reader.encoder, params["encoder"], seen))

    def g(weights, own):
        return dense(method.decision, weights["decision"], np.hstack([own, z.reshape(200, -1)]))

    def information(name, x):
        network, weights = method.estimators[name].network, method.estimators[name].params["critic"]
        joint, apart = (dense(network, weights, np.dstack([v, z])) for v in (x, np.roll(x, 1, 0)))
        return joint.mean() - np.log(np.exp(apart).mean())

    assert 0 < batch["continues"].mean() < 1
    y = batch["reward"] + method.config.gamma * batch["continues"] * g(
        method.target, batch["next_own"]
    ).max(1)
    odds = np.exp(dense(method.reader.classifier, params["classifier"], z))
    expected = {
        "td_loss": np.mean((y - g(params, batch["own"])[rows, batch["action"]]) ** 2),
        "cross_entropy": -np.log((odds * labels).sum(-1) / odds.sum(-1)).mean(),
        "mi_observation": information("observation", seen),
        "mi_action": information("action", labels),
    }
    assert min(map(abs, expected.values())) > 1e-3  # or a wrong sign could hide
    expected["loss"] = np.dot([2, 1, 0.3, -0.7], list(expected.values()))
    assert loss_of(method, batch) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("algo", ["iborm", "smadron", "smadqn", "dqn"])
@pytest.mark.parametrize(
    "settings", [{}, {"preset": "paper"}, {"hindsight": False, "double": True}]
)
def test_gradients_match_finite_differences(algo, settings, rng):
    extra = {"lambda2": 5.0, "lambda3": 5.0} if algo == "iborm" else {}
    settings = {k: v for k, v in settings.items() if (algo, k) != ("dqn", "hindsight")}
    method = trained(algo, **settings, **SMALL, **extra)
    batch = method.replay.sample(rng, 16)
    terms, grads = differentiate(lambda params: loss_of(method, batch, params), method.params)
    assert {term.dtype for term in terms.values()} == {np.dtype("float32")}
    y = method.td_target(batch, code(method, method.params, batch))
    # y is held fixed here: no gradient may flow through the target.
    assert_matches_finite_differences(
        lambda p: loss_of(method, batch, p, y)["loss"], method.params, grads
    )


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
            method.task.unwrapped.time = 29
        picks = np.array([[0, 1, 2] if act == "stall" else [1, 1, 1]])
        rows = stack(list(Rollout(method.task, 1).transitions(lambda _: picks))[-1:])
        return rows, method.td_target(rows, method.encode(method.params, rows["next_behaviour"]))

    rows, y = last_rows("stall")
    assert method.task.time == 30 and rows["continues"].all() and (y != rows["reward"]).all()
    rows, y = last_rows("collide")
    assert (y == rows["reward"]).all()


def test_updates_raise_both_critics_bounds(method, batch):
    before = loss_of(method, batch)
    for _ in range(100):
        after = method.update(batch, learning_rate=0.0)  # only the critics move
    for name in ("mi_observation", "mi_action"):
        assert after[name] > before[name] + 0.02


def test_critics_step_first_and_then_stay_frozen(method, batch):
    twin = deepcopy(method)
    z = twin.encode(twin.params, batch["next_behaviour"])
    twin.estimators["observation"].fit(batch["next_behaviour"], z)
    twin.estimators["action"].fit(np.eye(3, dtype="f")[batch["teammate_actions"]], z)
    assert method.update(batch, 0.01) == loss_of(twin, batch)
    for name, critic in method.estimators.items():
        np.testing.assert_array_equal(
            critic.params["critic"], twin.estimators[name].params["critic"]
        )


def test_double_q_learning_chooses_with_the_online_network_and_values_with_the_target(
    method, batch
):
    z, method.config.double = method.encode(method.params, batch["next_behaviour"]), True
    online, target = (
        method.g_values(p, batch["next_own"], z) for p in (method.params, method.target)
    )
    assert (online.argmax(1) != target.argmax(1)).any()
    later = batch["continues"] * target[np.arange(200), online.argmax(1)]
    np.testing.assert_allclose(method.td_target(batch, z), batch["reward"] + 0.6 * later, rtol=1e-6)


def test_an_estimator_is_swapped_by_overriding_one_method(rng):
    class Energy:
        saved = ()

        def fit(self, x, z):
            pass

        def estimate(self, x, z):
            return mean(z * z)

    class Quiet(Iborm):
        def make_estimator(self, name, features):
            return Energy() if name == "observation" else super().make_estimator(name, features)

    method = Quiet(IbormConfig(lambda2=1000.0, **SMALL), Navigation(3))
    rows = list(method.train())
    assert rows[-1]["mi_observation"] < rows[0]["mi_observation"] / 3


@pytest.mark.parametrize("algo", ["iborm", "smadqn"])
def test_iborm_fails_untrained_and_learns_from_rewards(algo):
    method = build(algo, episodes=1500)
    assert navigation_scores(method, 300)["success_rate"] < 0.2
    list(method.train())
    assert navigation_scores(method, 300)["success_rate"] > 0.85


def test_the_authors_settings_give_their_initial_weights_and_their_optimiser():
    method = build("smadqn", init="authors", optimizer="rmsprop")
    for weights, bias in method.decision.layers(method.params["decision"]):
        assert weights.std() == pytest.approx(0.3, abs=0.03) and bias == pytest.approx(0.1)
    assert isinstance(method.optimizer, RMSProp)


@needs_extras
def test_the_manuals_variant_equals_iborm_when_blame_is_one(monkeypatch):
    page = (ROOT / "docs" / "own-method.md").read_text("utf-8")
    exec(page.split("```python")[1].split("```")[0], scope := {"__name__": __name__})
    monkeypatch.setitem(METHODS, "mine", scope["Forgiving"])
    iborm, same, other = (
        trained(algo, **SMALL | {"episodes": 10}, **settings).params["decision"]
        for algo, settings in [("iborm", {}), ("mine", {"blame": 1}), ("mine", {})]
    )
    assert abs(same - iborm).max() < 1e-4 < abs(other - iborm).max()
