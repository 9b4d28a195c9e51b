import numpy as np
import pytest

from tests.shared import vectors as shared
from tests.shared.vectors import RUNS, load_port, verdict

exported = shared.exported  # This is a fixture.


@pytest.mark.parametrize("name", ["shipped", *RUNS])
def test_the_pytorch_port_agrees(exported, name):
    code, message = verdict(exported(name), load_port("pytorch"))
    assert code == 0, message


@pytest.mark.parametrize("name", ["shipped", "smadqn", "dqn", "masked", "alone"])
def test_the_jax_port_agrees(exported, name):
    code, message = verdict(exported(name), load_port("jax"))
    assert code == 0, message


def test_the_update_that_is_timed_in_jax_is_the_one_that_is_checked(exported):
    jax_port, given = pytest.importorskip("jax_port"), dict(np.load(exported("dqn")))
    state = jax_port.Port(given).update(jax_port.exported_batch(given))
    for name in ("decision", "target"):
        np.testing.assert_allclose(
            state["weights"][name]["w1"], given[f"after/{name}/w1"], atol=1e-6
        )


def test_a_port_refuses_a_method_that_it_lacks(exported):
    with pytest.raises(SystemExit, match="not iborm-vib"):
        verdict(exported("vib"), load_port("jax"))
