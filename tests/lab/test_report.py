import numpy as np
from conftest import SMALL, cli, flags, needs_extras

from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.returns import score_returns
from tinyiborm.lab.report import describe


def test_a_method_without_hindsight_never_mentions_hindsight(tmp_path):
    result = cli("train", "--algo", "dqn", "--test-episodes", 1, "--out", tmp_path, *flags(SMALL))
    assert "hindsight" not in result.output + (tmp_path / "config.json").read_text()


def test_the_first_table_explains_its_columns_its_scripts_and_hindsight():
    lines = cli("eval", "pretrained:iborm", "--episodes", 5).stdout.splitlines()
    explained = {term for line in lines[5:] for term in line.partition(":")[0].split(", ")}
    columns = [title.strip() for title in lines[1].split("  ") if title][:-1]
    scripts = [line.split()[-1] for line in lines[3:5]]
    assert (
        len(columns) == 5
        and {*columns, *scripts, "The policy was trained with hindsight"} <= explained
    )


def test_a_run_that_collects_no_food_is_reported_as_no_better_than_random_play(tmp_path):
    task = ["--env", "foraging-8x8-2p-2f-coop", "--view", "raw", "--test-episodes", 20]
    printed = cli("train", "--algo", "a2c", *task, "--steps", 50, "--out", tmp_path).stdout
    assert printed.splitlines()[2].split()[1] == "0.00"
    assert "its return is no higher than random play's" in printed


@needs_extras
def test_a_run_whose_return_is_no_higher_than_random_plays_says_so(tmp_path):
    from tests.shared.scripted import Once, scored

    flat = scored(Once(), tmp_path / "flat", steps=100)
    assert describe("", flat).endswith("its return is no higher than random play's.")
    good = scored(Once(pay=lambda action: action), tmp_path / "good", steps=600)
    assert good["beats_random"] and "random play" not in describe("", good)


@needs_extras
def test_the_table_shows_team_return_with_enough_digits():
    from tests.shared.scripted import Script

    task = HandedKind(Script("ab", pay=lambda actions: {"a": 0.004 * actions["a"], "b": 0})).make()
    scores = score_returns(task, lambda task: np.arange(8).reshape(4, 2) // 4, 4, 0, lambda *_: 0)
    assert (scores["team_return"], scores["mean_return"]) == (0.002, 0.001)
    assert (scores["team_interval"], scores["return_interval"]) == ([0, 0.004], [0, 0.002])
    titles, ours = describe("run", scores | {"env": ""}).splitlines()[1:3]
    assert titles.split()[:6] == ["team", "return", "95%", "interval", "a's", "b's"]
    assert ours.split()[:6] == ["0.00200", "0.00000", "to", "0.00400", "0.00200", "0.00000"]
