import pytest
from conftest import cli

from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.lab.plans import Plan


@pytest.mark.parametrize("agents, warned", [(8, False), (9, True)])
def test_a_warning_comes_first_when_the_team_is_too_large_to_learn(
    agents, warned, tmp_path, monkeypatch
):
    monkeypatch.setattr(NavigationKind, "test_episodes", 1)
    said = cli("train", "--agents", agents, "--episodes", 1, "--out", tmp_path).stderr
    assert ("iborm-set" in said.partition("\n[")[0]) == warned


@pytest.mark.parametrize(
    "algo, options, better",
    [
        ("dqn", {"agents": 3}, ""),
        ("dqn", {"agents": 4}, "iborm"),
        ("dqn", {"agents": 4, "strangers": True}, ""),
        ("a2c", {"agents": 3}, "iborm"),
        ("vdn", {"agents": 3}, ""),
        ("qmix", {"agents": 3}, "vdn"),
        ("iborm", {"agents": 8}, ""),
        ("iborm", {"agents": 9}, "iborm-set"),
        ("vdn", {"env": "foraging-8x8-2p-2f"}, ""),
        ("a2c", {"env": "foraging-8x8-2p-3f"}, ""),
        ("a2c", {"env": "foraging-8x8-2p-3f", "view": "raw"}, "ppo"),
        ("vdn", {"env": "foraging-2s-8x8-2p-2f"}, "ppo"),
        ("dqn", {"env": "foraging-2s-8x8-2p-2f", "history": 3}, ""),
    ],
)
def test_a_method_that_is_known_to_fail_suggests_one_that_learns(algo, options, better):
    plan = Plan.make(algo, **options)
    assert plan.config.caveat(plan.kind).partition("--algo ")[2].partition(" ")[0] == better
