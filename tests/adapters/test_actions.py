from collections import OrderedDict
from contextlib import nullcontext

import numpy as np
import pytest
from conftest import build

import tinyiborm
from tinyiborm import UserError

pytest.importorskip("pettingzoo")

import gymnasium as gym
from gymnasium import spaces, wrappers
from gymnasium.spaces import Discrete, MultiBinary, MultiDiscrete, Tuple
from toys import Dial

from tests.shared.scripted import BLANK, Once, played
from tests.shared.spaces import Guarded, number


@pytest.mark.parametrize("form", [dict, OrderedDict])
@pytest.mark.parametrize("place", ["observation", "declared", "info"])
def test_a_mask_is_obeyed_wherever_the_environment_puts_it(place, form):
    mask = form(action_mask=np.array([1, 0], np.int8))
    declared = {"action_mask": spaces.MultiBinary(2)} if place == "declared" else {}
    seen, info = (form(x=0), mask) if place == "info" else (form(mask, x=0), {})

    class Masked(Once):
        def reset(self, seed=None, options=None):
            return seen, info

    space = spaces.Dict(x=spaces.Discrete(1), **declared)
    env = Masked(observation_space=space, seen=seen, info=info, pay=lambda action: action)
    assert not played(env, 20)[0].rewards.any()
    assert played(env, 20, masks=False)[0].rewards.any()


@pytest.mark.parametrize(
    "counts, mask, allowed",
    [
        ([2, 2], (np.int8([0, 1]), np.int8([1, 1])), {10, 11}),
        ([2, 3], [[1, 0], [0, 1, 1]], {1, 2}),
        ([2, 3], np.int8([0, 1, 1, 0, 1]), {10, 12}),
        ([2, 3], [1, 0, 0, 0, 1, 0], {0, 11}),
        ([2, 3], ([0, 0], [0, 0, 1]), {2}),
        ([2, 2], np.int8([0, 1, 1, 1]), "a mask for each part"),
        ([2, 3], [1, 1, 1], "shape"),
    ],
)
def test_a_mask_applies_to_a_multi_part_action(counts, mask, allowed):
    class Masked(Once):
        def reset(self, seed=None, options=None):
            return BLANK, {"action_mask": mask}

    env = Masked(action_space=spaces.MultiDiscrete(counts), pay=lambda a: 10 * a[0] + a[1])
    with pytest.raises(UserError, match=allowed) if isinstance(allowed, str) else nullcontext():
        assert set(played(env, 40)[0].rewards.flat) == allowed


def test_a_mask_that_first_appears_after_the_reset_is_refused():
    with pytest.raises(UserError, match="reset"):
        played(Once(info={"action_mask": [1, 0]}))


@pytest.mark.parametrize(
    "space, sums",
    [
        (spaces.MultiDiscrete([3, 2], start=[1, 0]), {10, 11, 20, 21, 30, 31}),
        (spaces.MultiBinary(2), {0, 1, 10, 11}),
    ],
)
def test_multi_part_actions_reach_every_combination(space, sums):
    def pay(action):
        assert action in space
        total = 10 * action[0] + action[1]
        action[:] = 7  # This must not spoil the next episode's.
        return total

    assert set(played(Once(action_space=space, pay=pay), 60)[0].rewards.flat) == sums


def test_each_agent_in_tuple_spaces_has_its_own_mask():
    info = {"action_mask": [[1, 0], [0, 1]]}

    class Masked(Once):
        observation_space = action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

        def reset(self, seed=None, options=None):
            return (0, 0), info

    assert (played(Masked(seen=(0, 0), info=info, pay=list), 9)[0].rewards == [0, 1]).all()


@pytest.mark.parametrize(
    "space, mask, allowed",
    [
        (Discrete(3), [True, False, True], {0, 2}),
        (MultiDiscrete([2, 2]), [False, True, True, True], {10, 11}),
        (MultiBinary(2), [True, True, False, True], {1, 11}),
        (MultiBinary(3), np.int8([1, 2, 0]), {100, 110}),
        (MultiBinary(1), np.int8([0]), {0}),
    ],
)
def test_a_mask_from_action_masks_is_obeyed_through_wrappers(space, mask, allowed):
    env = wrappers.TimeLimit(Guarded(action_space=space, mask=mask), 5)
    assert set(played(env, 40)[0].rewards.flat) == allowed
    assert set(played(env, 100, masks=False)[0].rewards.flat) > allowed


def test_action_masks_is_asked_at_every_step_and_in_the_users_loop(tmp_path):
    class Swinging(Guarded):
        def step(self, action):
            assert self.mask[action]
            self.mask = self.mask[::-1]
            return BLANK, 0.0, False, False, {}

    run = tinyiborm.train("dqn", tmp_path, task=Swinging(), time_limit=3, steps=200)
    act = tinyiborm.policy(run, Swinging())
    assert [act(BLANK, {"action_mask": mask}) for mask in ([1, 0], [0, 1])] == [0, 1]
    with pytest.raises(UserError, match="action_masks"):
        act(BLANK, {})


@pytest.mark.parametrize(
    "space, mask",
    [
        (MultiBinary(2), np.int8([2, 1])),
        (MultiBinary([2, 2]), np.int8([[0, 2], [1, 2]])),
        (Tuple([Discrete(3), MultiBinary(2)]), (np.int8([1, 0, 1]), np.int8([0, 2]))),
    ],
)
def test_a_mask_allows_just_what_gymnasium_samples_under_it(space, mask):
    class Masked(Once):
        def reset(self, seed=None, options=None):
            return BLANK, {"action_mask": mask}

        def pay(self, action):
            assert action in space
            return number(gym.spaces.flatten(space, action))

    space.seed(0)
    env = Masked(action_space=space)
    assert set(played(env, 60)[0].rewards.flat) == {env.pay(space.sample(mask)) for _ in range(60)}


def test_a_mask_with_a_flag_for_each_bit_is_refused():
    with pytest.raises(UserError, match=r"2 \(free\)"):
        played(Guarded(action_space=MultiBinary(2), mask=np.array([True, False])))


@pytest.mark.parametrize(
    "box, taken",
    [((-0.3, 0.1), [-0.3, -0.2, -0.1, 0, 0.1]), ((0, 2, "int64"), [0, 0, 1, 2, 2])],
)
def test_actions_land_in_their_box_and_reach_both_ends(box, taken, rng):
    task = build("ddpg", Dial(*box)).task.unwrapped
    task.reset(rng, 1)
    for action in np.linspace(-1, 1, 5, dtype="f"):
        task.step(action.reshape(1, 1, 1))
    assert task.inner.pool[0].env.taken[-5:] == pytest.approx(taken, abs=1e-6)
