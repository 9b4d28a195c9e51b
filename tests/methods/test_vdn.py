import numpy as np
import pytest
from conftest import build, trained

from tests.shared.by_hand import Countdown, make_constant
from tests.shared.team_games import AT_RANDOM, BOTH, Stages, greedy_return, values


@BOTH
def test_an_additive_game_is_learned_exactly(algo):
    payoff = np.add.outer([1, -2], [0, 3])
    method = trained(algo, task=Stages(payoff), **AT_RANDOM)
    assert values(method) == pytest.approx(payoff, abs=0.05)
    assert greedy_return(method) == 4


class Leaving(Stages):
    """The second agent leaves after the first stage. In the second, action 1 is forbidden."""

    masked = True

    def sight(self, stage):
        return np.c_[[[1, stage == 0]] * 2, super().sight(stage)].astype(np.float32)

    def step(self, actions):
        assert not actions[self.stage > 0].any()
        acting = np.c_[self.stage >= 0, self.stage == 0]
        step = super().step(actions)
        return step._replace(acting=acting, finished=np.c_[step.terminated, acting[:, 0]])


@pytest.mark.parametrize("algo, double", [("vdn", False), ("qmix", True)])
def test_forbidden_actions_and_absent_agents_add_nothing_to_a_value(algo, double):
    game = Leaving([[0, 1], [0, 1]], np.full((2, 2), -4), np.full((2, 2), -2))
    method = trained(algo, task=game, double=double, **AT_RANDOM)
    assert values(method) == pytest.approx(np.array([[-3.6, -2.6], [-1.8, -0.8]]), abs=0.1)
    assert values(method, 1, present=(True, False))[0] == pytest.approx([-4, -4], abs=0.1)


@pytest.mark.parametrize("double, best", [(False, 7), (True, 3)])
def test_vdns_target_is_valued_by_the_target_network_whoever_chooses(double, best):
    method = build("vdn", Countdown(), double=double, gamma=0.5)
    make_constant(method.decision, method.params["decision"], [2, 1])
    make_constant(method.decision, method.target["decision"], [3, 7])
    batch = {"next_own": np.zeros((1, 2, 1), "f"), "remaining": np.ones((1, 2), bool), "reward": 1}
    assert method.td_target(batch, None) == 1 + 0.5 * (best + best)
