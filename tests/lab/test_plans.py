import pytest
from conftest import refused

pytest.importorskip("gymnasium")


@pytest.mark.parametrize(
    "command, cause",
    [
        ("a2c --env Pendulum-v1", "discrete"),
        ("ddpg --env CartPole-v1", "continuous"),
        ("a2c --env Nothing-v0", "Nothing"),
        ("a2c --env CartPole-v1 --agents 3", "--agents"),
        ("ddpg --workers 2", "--workers"),
        ("d4pg --critic scalar --atoms 9", "--atoms"),
    ],
)
def test_a_task_or_flag_that_does_not_suit_the_method_is_named(command, cause, tmp_path):
    assert cause in refused("train", "--out", tmp_path / "run", "--algo", *command.split())
    assert not (tmp_path / "run").exists()
