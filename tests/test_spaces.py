"""An environment is read as it was written, or it is refused with the cause."""

import json
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import build, cli, refused

import tinyiborm
from tinyiborm import UserError
from tinyiborm.adapters.kind import HandedKind

pytest.importorskip("pettingzoo")
import gymnasium as gym  # noqa: E402
from gymnasium import wrappers  # noqa: E402
from gymnasium.spaces import (  # noqa: E402
    Box,
    Dict,
    Discrete,
    MultiBinary,
    MultiDiscrete,
    OneOf,
    Text,
    Tuple,
)
from test_outside_scores import BLANK, Once, Script, played  # noqa: E402

WHOLE = Box(0, 1, (1,), np.int32)


def read(space, observation):
    return HandedKind(Once(observation_space=space, seen=observation)).sample.own[0, 0].tolist()


def as_format_4(run):
    record = json.loads((run / "config.json").read_text())
    del record["settings"]["agents"]
    record["settings"]["masks"] = True
    (run / "config.json").write_text(json.dumps(record | {"format": 4}))
    return run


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
    said = cli("train", "--env", "test_spaces:Errand", "--steps", 10, "--out", tmp_path).stderr
    assert "'mission' is text" in said
    for space in (Sentences(), Dict(mission=Sentences()), Dict(place=WHOLE, x=gym.Space())):
        with pytest.raises(UserError, match="fixed size"):
            read(space, Errand.seen)


def number(action):
    """An action's parts, as the digits of a number."""
    return int("".join(str(int(digit)) for digit in np.hstack([*np.atleast_1d(action)])))


class Guarded(Once):
    mask, pay = [False, True], staticmethod(number)

    def action_masks(self):
        return self.mask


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


def test_a_flag_for_each_bit_is_refused():
    with pytest.raises(UserError, match=r"2 \(free\)"):
        played(Guarded(action_space=MultiBinary(2), mask=np.array([True, False])))


class Pair(Once):
    observation_space, action_space = Tuple([Discrete(2)] * 2), Tuple([Discrete(2), Discrete(3)])
    seen, pay = (0, 1), staticmethod(number)


@pytest.mark.parametrize(
    "says, agents, learners",
    [
        ({}, 2, 2),
        ({}, 1, 1),
        ({"n_agents": 2}, None, 2),
        ({"n_agents": 1}, None, 1),
        ({"n_agents": 2}, 1, 1),
        ({"pay": list}, None, 2),
        ({"observation_space": Discrete(2), "seen": 0}, None, 1),
    ],
)
def test_tuple_spaces_are_a_team_only_on_someones_word(says, agents, learners):
    rewards = played(wrappers.TimeLimit(Pair(**says), 5), 60, agents=agents)[0].rewards
    assert rewards.shape[1] == learners
    assert set(rewards.sum(1)) == ({0, 1, 2, 3} if "pay" in says else {0, 1, 2, 10, 11, 12})


@pytest.mark.parametrize(
    "says, agents, cause",
    [
        ({}, None, "add .*agents.? 2 if .* or .*agents.? 1 if"),
        ({"pay": lambda _: np.ones(1)}, None, "agents.? 2 if"),
        ({"observation_space": Tuple([Discrete(2)] * 3)}, None, r"add \W*agents.? 1 if"),
        ({}, 3, "3 agents need Tuple spaces with 3 entries"),
        ({"n_agents": 2, "observation_space": Discrete(2)}, None, "2 agents need"),
    ],
)
def test_tuple_spaces_of_unknown_meaning_raise_a_question(says, agents, cause):
    with pytest.raises(UserError, match=cause):
        played(Pair(**says), agents=agents)


def test_one_agent_may_have_a_tuple_of_boxes(rng):
    boxes = Tuple([Box(0, 1, (2,)), Box(10, 20, (1,))])
    task = HandedKind(Once(action_space=boxes, pay=lambda a: a[0] @ [100, 1000] + a[1][0])).make()
    task.reset(rng, 1)
    assert task.step(np.float32([[[1, -1, 0]]])).rewards == 115


def stay(seen):
    return np.zeros(seen.own.shape[:2], int)


def test_agents_reaches_every_command(tmp_path):
    task = ["--env", "test_spaces:Pair", "--agents", 2]
    sweep = cli(
        "sweep", "--algo", "dqn", *task, "--seed", 0, "--steps", 10, "--jobs", 1, "--out", tmp_path
    )
    assert sweep.exit_code == 0, sweep.output
    (run,) = (path.parent for path in tmp_path.glob("*/config.json"))
    assert tinyiborm.evaluate(run, task=Pair())["learners"] == 2
    assert cli("eval", "test_spaces:stay", *task).exit_code == 0
    assert cli("crossplay", run, "test_spaces:stay", "--out", tmp_path / "pairs").exit_code == 0
    assert "--agents" in refused("eval", run, "--agents", 3)


@pytest.mark.parametrize("env, then", [(Pair(), {"agents": 2}), (Guarded(), {"masks": False})])
def test_a_run_of_format_4_is_shown_its_task_as_it_was_trained(env, then, tmp_path):
    run = tinyiborm.train("dqn", tmp_path, task=env, steps=10, **then)
    scores = tinyiborm.evaluate(run, task=env)
    assert tinyiborm.evaluate(as_format_4(run), task=env)["baselines"] == scores["baselines"]


@pytest.mark.parametrize(
    "name", ["NormalizeObservation", "NormalizeReward", "RecordVideo", "HumanRendering"]
)
def test_a_wrapper_that_cannot_be_copied_is_refused_by_name(name, tmp_path, monkeypatch):
    for module in ("moviepy", "moviepy.video.io.ImageSequenceClip"):  # No video is ever written.
        monkeypatch.setitem(sys.modules, module, Mock())
    env = Once(render_mode="rgb_array", metadata={"render_fps": 1, "render_modes": ["rgb_array"]})
    env = getattr(wrappers, name)(env, *[tmp_path / "videos"] * (name == "RecordVideo"))
    with pytest.raises(UserError, match=f"remove .*{name}"):
        build("dqn", wrappers.RecordEpisodeStatistics(env))


def test_one_message_names_all_unfit_wrappers():
    env = wrappers.NormalizeReward(wrappers.ClipAction(gym.make("Pendulum-v1")))
    with pytest.raises(UserError, match="NormalizeReward .* ClipAction hides the actions'"):
        build("ddpg", env)


def frozen_statistics(env):
    env = wrappers.NormalizeObservation(env)
    env.reset(seed=0), env.reset(seed=1)
    env.update_running_mean = False
    return env


@pytest.mark.parametrize(
    "wrap",
    [
        frozen_statistics,
        lambda env: wrappers.FrameStackObservation(env, 3),
        lambda env: wrappers.DelayObservation(env, 2),
        lambda env: wrappers.StickyAction(env, 0.5),
        wrappers.TimeAwareObservation,
        wrappers.RecordEpisodeStatistics,
        wrappers.Autoreset,
    ],
)
def test_the_other_wrappers_with_state_show_each_episode_as_a_new_environment_would(wrap):
    task = HandedKind(wrap(gym.make("CartPole-v1"))).make()

    def episode(seed):
        task.reset(np.random.default_rng(seed), 1)
        seen = [task.observe().own]
        while not task.step(np.array([[len(seen) % 3 == 0]], int)).terminated:
            seen.append(task.observe().own)
        return seen

    first, _, again = episode(0), episode(1), episode(0)
    np.testing.assert_array_equal(first, again)


def reset():
    return BLANK


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: wrappers.TimeLimit(env, 5)])
@pytest.mark.parametrize(
    "old",
    [
        {"reset": reset},
        {"reset": lambda **_: BLANK},
        {"step": lambda action: (BLANK, 0.0, True, {})},
    ],
)
def test_the_old_gym_interface_is_named(old, wrap):
    with pytest.raises(UserError, match="old Gym interface"):
        played(wrap(Once(**old)))


def test_an_environment_of_the_package_gym_is_named():
    with pytest.raises(UserError, match="package gym, not gymnasium"):
        played(type("Env", (), {"__module__": "gym.core"})())


def test_a_fault_in_the_users_own_code_keeps_its_traceback():
    with pytest.raises(TypeError, match="NoneType"):
        played(Once(reset=lambda seed: len(None)))


@pytest.mark.parametrize(
    "env",
    [
        Once(info="fine"),
        Once(info=np.zeros(2)),
        Once(reset=lambda seed: (BLANK, 1)),
        Pair(n_agents=2, info=[{}, {}]),
        Script("ab", infos={"a": "fine"}),
    ],
)
def test_an_info_that_is_no_dictionary_is_named(env):
    with pytest.raises(UserError, match="info is .*expected a dictionary"):
        played(env)


@pytest.mark.parametrize("screen", [None, ":0"])
def test_a_failure_to_draw_names_the_error_and_a_missing_screen(screen, tmp_path, monkeypatch):
    def render():
        raise RuntimeError("no OpenGL context")

    env = Once(render=render, render_mode="rgb_array", metadata={"render_modes": ["rgb_array"]})
    run = tinyiborm.train("dqn", tmp_path, task=env, steps=10)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("DISPLAY", screen or "")
    with pytest.raises(UserError, match="no OpenGL context") as refusal:
        tinyiborm.render(run, out=tmp_path / "a.gif", task=env)
    assert ("no screen" in str(refusal.value)) == (not screen and sys.platform == "linux")
