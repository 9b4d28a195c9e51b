import numpy as np
import pytest
from conftest import SMALL, assert_matches_finite_differences, build, refused, trained

import tinyiborm
from tests.shared.by_hand import Countdown
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.lab.runs import Run


@pytest.mark.parametrize("hindsight", [True, False])
def test_gradients_match_finite_differences(hindsight, rng):
    method = trained("iborm-vib", hindsight=hindsight, **SMALL)
    batch = method.replay.sample(rng, 16)
    noise, y = method.reader.noise((16, 2, 8)), batch["reward"]
    method.reader.noise = lambda shape: noise

    def terms(params):
        return method.loss(params, batch, method.encode(params, batch["next_behaviour"]), y)

    found, grads = differentiate(terms, method.params)
    assert_matches_finite_differences(lambda params: terms(params)["loss"], method.params, grads)
    parts = found["cross_entropy"] + 0.3 * found["td_loss"] + 0.1 * found["rate"]
    assert found["loss"] == pytest.approx(parts)

    method.reader.noise = np.zeros
    quiet = terms(method.params)  # only the classifier meets the noise
    assert quiet["td_loss"] == found["td_loss"]
    assert quiet["cross_entropy"] != pytest.approx(found["cross_entropy"])


def test_a_larger_weight_gives_a_lower_logged_rate(tmp_path):
    def rate(weight):
        settings = SMALL | {"episodes": 200, "lambda2": weight}
        run = tinyiborm.train("iborm-vib", tmp_path / str(weight), **settings)
        return Run.open(run).metrics()["rate"][-1]

    assert 0 <= rate(10.0) < rate(0.01) / 10


def test_iborm_vib_trains_with_one_agent_and_refuses_the_settings_of_mine(tmp_path):
    pytest.importorskip("gymnasium")
    alone = trained("iborm-vib", env="CartPole-v1", steps=300, warmup=50)
    assert alone.optimizer.steps and "rate" not in alone.losses
    assert "--lambda3" in refused("train", "--algo", "iborm-vib", "--lambda3", 1, "--out", tmp_path)


def test_iborm_vibs_q_network_reads_the_code_times_code_scale():
    method = build("iborm-vib", Countdown(), code_scale=0.25, code_size=2)
    own, z = np.ones((1, 1), "f"), np.float32([[[4, -8]]])
    expected = method.decision(method.params["decision"], np.float32([[1, 1, -2]]))
    np.testing.assert_allclose(method.g_values(method.params, own, z), expected, rtol=1e-5)
