import json
import os
import shutil
import subprocess
import sys

from conftest import ROOT, SMALL, cli, flags, needs_extras, refused

from tests.shared.own_code import command
from tests.shared.scores import scores
from tinyiborm.methods import METHODS


def test_help_prints_in_an_encoding_without_greek():
    command = [sys.executable, ROOT / "cli.py", "train", "--algo", "iborm", "--help"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert b"Discount ?" in printed


def test_a_boolean_flag_reaches_the_run(tmp_path):
    assert (
        cli("train", "--strangers", "--no-hindsight", "--out", tmp_path, *flags(SMALL)).exit_code
        == 0
    )
    settings = json.loads((tmp_path / "config.json").read_text())["settings"]
    assert (settings["strangers"], settings["hindsight"], settings["double"]) == (
        True,
        False,
        False,
    )
    assert "hindsight" not in cli("eval", tmp_path, "--episodes", 1).stdout
    assert scores("rank", "--strangers", "--episodes", 200)["success_rate"] < 0.5


def test_help_lists_the_options_of_the_chosen_task_alone():
    usual, chosen = (
        cli("train", "-h").stdout,
        cli("train", "--env", "foraging-8x8-2p-3f", "-h").stdout,
    )
    assert "--badges" in usual and "--view" not in usual and "--time-limit" not in usual
    assert "--badges" not in chosen and "--view" in chosen


@needs_extras
def test_a_method_in_the_current_folder_has_flags_and_every_command(tmp_path):
    shutil.copy(ROOT / "tests" / "toys.py", tmp_path / "mine.py")
    for words in (
        ["train", "--algo", "mine:Cautious", "--caution", 0.3, *flags(SMALL)],
        ["train", "--resume", "--out", "runs/Cautious-1", "--caution", 0.3],
        ["export", "runs/Cautious-1", "--out", "a.npz"],
    ):
        assert (result := command(*words, cwd=tmp_path)).returncode == 0, result.stderr
    run = tmp_path / "runs/Cautious-1"
    assert json.loads((run / "config.json").read_text())["settings"]["caution"] == 0.3
    assert "no module mine" in (message := refused("eval", run)) and "damaged" not in message
    assert cli("plot", run, "--out", tmp_path / "a.png").exit_code == 0  # which needs no code


@needs_extras
def test_help_shows_a_methods_own_flags_only_when_it_is_named():
    common, own = (
        cli("train", "--help").stdout,
        cli("train", "--algo", "toys:Cautious", "-h").stdout,
    )
    assert all(algo in common for algo in METHODS) and len(common.splitlines()) < 75
    assert "--lambda2" not in common and "--lambda2" in own and "Taken off every target" in own
