import sys

import numpy as np
import pytest

import tinyiborm
from tinyiborm import UserError

pytest.importorskip("pettingzoo")

from gymnasium import wrappers

from tests.shared.scripted import BLANK, Once, Script, played
from tests.shared.spaces import Pair


@pytest.mark.parametrize(
    "a_says, won", [({"success": True}, True), ({"is_success": False}, False), ({}, False)]
)
@pytest.mark.parametrize("cast", [("ab", "b", "b"), ("ab",)])
def test_success_counts_every_agent_however_early_it_left(cast, a_says, won):
    env = Script(*cast, infos={"a": a_says, "b": {"success": 1}})
    assert played(env)[-1].success.tolist() == [won]


@pytest.mark.parametrize(
    "said, won",
    [([False, False], False), (np.array([1.0, 0.0]), False), ({"a": 0}, False), ((1, 1), True)],
)
def test_several_flags_of_success_must_all_be_true(said, won):
    assert played(Once(info={"success": said}))[0].success.tolist() == [won]


@pytest.mark.parametrize("said", ["False", 0.5])
def test_a_success_that_is_no_flag_is_refused(said):
    with pytest.raises(UserError, match="success"):
        played(Once(info={"success": said}))


@pytest.mark.parametrize("quietly", [False, True])
def test_an_agent_that_comes_back_is_refused(quietly):
    with pytest.raises(UserError, match="a came back"):
        played(Script("ab", "b", "ab", quietly=quietly))


@pytest.mark.parametrize(
    "cast, quietly, finished, terminated",
    [
        (("a", "b"), False, [[1, 0], [1, 1]], True),
        (("ab", "b"), True, [[1, 0], [1, 1]], True),
        (("Ab", "b", "B"), False, [[0, 0], [1, 0], [1, 0]], False),
    ],
)
def test_an_agent_is_not_finished_if_it_stays_joins_or_is_truncated(
    cast, quietly, finished, terminated
):
    steps = played(Script(*cast, quietly=quietly))
    assert [step.finished[0].tolist() for step in steps] == finished
    assert [step.acting[0].tolist() for step in steps] == [
        [agent in who.lower() for agent in "ab"] for who in cast
    ]
    assert (steps[-1].terminated[0], steps[-1].truncated[0]) == (terminated, not terminated)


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
def test_the_old_gym_interface_is_refused_by_name(old, wrap):
    with pytest.raises(UserError, match="old Gym interface"):
        played(wrap(Once(**old)))


def test_an_environment_of_the_package_gym_is_refused_by_name():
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
