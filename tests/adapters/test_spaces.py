import pytest
from conftest import build

import tinyiborm

pytest.importorskip("pettingzoo")

from gymnasium import spaces
from toys import Dial


@pytest.mark.parametrize(
    "algo, change, cause",
    [
        ("ddpg", {"action_space": spaces.Box(-3e38, 3e38, (1,))}, "bounds within"),
        ("dqn", {"action_space": spaces.MultiDiscrete([40, 40])}, r"1,024 combinations.*40 40"),
        ("ddpg", {"observation_space": spaces.Sequence(spaces.Discrete(2))}, "fixed size"),
        ("ddpg", {"observation_space": spaces.Box(0, 1, (2,))}, r"shape \(\); expected .*\(2,\)"),
    ],
)
def test_an_unsupported_space_is_refused_by_name(algo, change, cause):
    env = Dial()
    vars(env).update(change)
    with pytest.raises(tinyiborm.UserError, match=cause):
        build(algo, env)
