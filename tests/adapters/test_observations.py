import numpy as np
import pytest
from conftest import cli

from tinyiborm import UserError
from tinyiborm.adapters.kind import HandedKind

pytest.importorskip("pettingzoo")

import gymnasium as gym
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, OneOf, Text, Tuple

from tests.shared.scripted import Once

WHOLE = Box(0, 1, (1,), np.int32)


def read(space, observation):
    return HandedKind(Once(observation_space=space, seen=observation)).sample.own[0, 0].tolist()


def test_a_valid_observation_is_laid_out_as_gymnasium_does_it():
    numbers = Tuple(
        [Discrete(3, start=-1), MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [0, 5]])]
    )
    either = OneOf([Discrete(2), Box(0, 1, (3,))])
    parts = {"z": numbers, "b": Box(0, 1, (2, 2)), "m": MultiBinary(3), "t": Text(3), "o": either}
    space = Dict(parts, seed=0)
    for observation in (space.sample() for _ in range(10)):
        assert read(space, observation) == gym.spaces.flatten(space, observation).tolist()


@pytest.mark.parametrize(
    "space, observation, flat",
    [
        (Dict(x=WHOLE), {"x": np.array([0.25])}, [0.25]),
        (Tuple([Box(0, 255, (1,), np.uint8)]), (np.array([300]),), [300]),
        (Dict(x=Box(0, np.inf, (1,))), {"x": 1e9 + 1}, [1e9 + 1]),
        (MultiBinary(2), [0.5, -1], [0.5, -1]),
        (OneOf([WHOLE]), (0, [0.25]), [0, 0.25]),
        (Discrete(3), np.float32([2]), [0, 0, 1]),
    ],
)
def test_an_observation_is_never_rounded_to_fit_its_space(space, observation, flat):
    assert read(space, observation) == flat


@pytest.mark.parametrize(
    "space, observation, cause",
    [
        (Discrete(3), -1, "holds -1.*from 0 to 2"),
        (Discrete(3, start=1), 0, "holds 0.*from 1 to 3"),
        (Discrete(3), 0.5, "holds 0.5"),
        (Dict(x=MultiDiscrete([2, 2])), {"x": [2, 0]}, "'x', holds 2"),
        (MultiDiscrete([2, 2]), [1], "expected one of"),
        (Tuple([Discrete(2)]), (0, 0), "expected one of"),
        (OneOf([WHOLE]), (-1, [0]), "expected one of"),
    ],
)
def test_an_observation_that_its_space_cannot_hold_is_refused(space, observation, cause):
    with pytest.raises(UserError, match=cause):
        read(space, observation)


class Sentences(gym.Space):
    def sample(self, mask=None):
        return "go left"


class Errand(Once):
    observation_space = Dict(place=Discrete(2), mission=Sentences())
    seen = {"place": 1, "mission": "go left"}


def test_free_text_is_left_out_and_train_says_so(tmp_path):
    assert read(Errand.observation_space, Errand.seen) == [0, 1]
    said = cli(
        "train",
        "--env",
        "tests.adapters.test_observations:Errand",
        "--steps",
        10,
        "--out",
        tmp_path,
    ).stderr
    assert "'mission' is text" in said
    for space in (Sentences(), Dict(mission=Sentences()), Dict(place=WHOLE, x=gym.Space())):
        with pytest.raises(UserError, match="fixed size"):
            read(space, Errand.seen)
