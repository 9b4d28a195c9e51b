import numpy as np
from conftest import SMALL, trained


def test_without_hindsight_the_prediction_is_the_value_that_was_acted_on(rng):
    method = trained("iborm", hindsight=False, **SMALL)
    batch = method.replay.sample(rng, 50)
    later, earlier = (
        method.encode(method.params, batch[k]) for k in ("next_behaviour", "behaviour")
    )
    values = method.g_values(method.params, batch["own"], earlier)
    assert not np.allclose(earlier, later)
    np.testing.assert_array_equal(
        method.prediction(method.params, batch, later), values[np.arange(50), batch["action"]]
    )


def test_smadron_is_iborm_without_the_information_terms():
    ours, theirs = trained("smadron", **SMALL), trained("iborm", lambda2=0, lambda3=0, **SMALL)
    np.testing.assert_equal(ours.params, theirs.params)
