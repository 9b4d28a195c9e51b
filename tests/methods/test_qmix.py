import signal

import numpy as np
import pytest
from conftest import assert_matches_finite_differences, assert_same_run, build, trained

import tinyiborm
from tests.shared.team_games import AT_RANDOM, BOTH, Stages, greedy_return, values
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.ops import mean
from tinyiborm.envs.protocol import peek
from tinyiborm.lab.logbook import Interrupted


@pytest.mark.parametrize(
    "algo, fit, first_stage, earned",
    [("vdn", [[-1.5, 2.5], [2.5, 6.5]], [7, 6.5], 7), ("qmix", [[0, 1], [1, 8]], [7, 8], 8)],
)
def test_only_qmix_solves_the_two_step_game(algo, fit, first_stage, earned):
    """From the QMIX paper. VDN's `fit` is the least-squares one: row mean + column mean − mean."""
    game = Stages(np.zeros((2, 2)), np.full((2, 2), 7), [[0, 1], [1, 8]])
    method = trained(algo, task=game, **AT_RANDOM)
    assert values(method, stage=2) == pytest.approx(np.array(fit), abs=0.25)
    assert values(method)[:, 0] == pytest.approx(0.9 * np.array(first_stage), abs=0.25)
    assert greedy_return(method) == earned


@BOTH
def test_the_team_value_never_falls_as_a_utility_rises(algo, rng):
    method = build(algo, env="foraging-8x8-3p-2f")
    params = {name: rng.normal(size=value.shape) for name, value in method.params.items()}
    own = rng.normal(size=(200, *peek(method.task).own.shape[1:]))
    chosen = rng.normal(size=(200, 3))
    for rise in np.eye(3):
        gain = method.mix(params, chosen + rise, own) - method.mix(params, chosen, own)
        assert gain.min() >= 0 and gain.mean() > 0.5


@BOTH
def test_the_team_values_gradient_matches_finite_differences(algo, rng):
    method = build(algo, env="foraging-8x8-3p-2f")
    own = rng.normal(size=(8, *peek(method.task).own.shape[1:])).astype(np.float32)
    actions, present = rng.integers(6, size=(8, 3)), rng.random((8, 3)) < 0.8

    def value(params):
        return mean(method.team_value(params, own, actions, present))

    terms, grads = differentiate(lambda params: {"loss": value(params)}, method.params)
    assert terms["loss"].dtype == np.float32
    assert_matches_finite_differences(value, method.params, grads)


def test_qmix_resumes_exactly_on_foraging(tmp_path):
    settings = {"env": "foraging-5x5-2p-2f", "steps": 1500, "side_by_side": 8, "warmup": 100}
    whole = tinyiborm.train("qmix", tmp_path / "whole", **settings)
    halves = tmp_path / "halves"

    def stop_halfway(method, row):
        if method.done > 700:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted):
        tinyiborm.train("qmix", halves, watch=stop_halfway, **settings)
    assert 700 < tinyiborm.load(halves).done < 1500
    assert_same_run(whole, tinyiborm.train(out=halves, resume=True))
