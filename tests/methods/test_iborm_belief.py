import numpy as np
import pytest
from conftest import trained

from tinyiborm import Observation
from tinyiborm.engine.autodiff import differentiate


def test_the_q_network_reads_probabilities_and_the_td_loss_trains_nothing_else(rng):
    method = trained("iborm-belief", env="levers", steps=400)
    batch = method.replay.sample(rng, 16)
    _, grads = differentiate(
        lambda params: {"loss": method.objective(params, batch)["td_loss"]}, method.params
    )
    assert list(grads) == ["decision"]
    method.task.reset(rng, 4)
    seen, beliefs = Observation(*method.task.observe()), method.beliefs(method.task)
    values = method.decision(method.params["decision"], np.dstack([seen.own, beliefs[:, :, 0]]))
    assert beliefs.sum(-1) == pytest.approx(1) and (method.act(seen) == values.argmax(-1)).all()
