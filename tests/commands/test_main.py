import json
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, SMALL, cli, flags, refused
from PIL import Image

from tests.shared.scores import scores


def test_train_shows_progress_and_ends_with_an_evaluation(tmp_path):
    result = cli("train", "--out", tmp_path, *flags(SMALL))
    assert "success" in result.stderr and "left" in result.stderr
    assert [line.split()[-1] for line in result.stdout.splitlines()[2:5]] == [
        "iborm",
        "rank",
        "optimal",
    ]


@pytest.mark.parametrize(
    "command, cause",
    [
        ("train --agents 1", "--agents"),
        ("train --agents 51", "2 to 50"),
        ("train --agents many", "--agents"),
        ("train --gamma nan", "--gamma"),
        ("train --learning-rate inf", "--learning-rate"),
        ("train --seed -1", "--seed"),
        ("train --episodes 99999999999", "10,000,000"),
        ("train --agents 50 --replay-size 1000000", "500 MB"),
        ("train --preset slow", "stable or paper"),
        ("train --algo smadron --lambda2 1", "doesn't use --lambda2"),
        ("train --steps 5 --episodes 5", "not both"),
        ("train --algo iborm --env go5", "board game"),
        ("train --algo alphazero --env chess", "tictactoe or go5"),
        ("train --resume", "--out"),
        ("train --resume --out nowhere", "no run at nowhere"),
        ("train --resume --out pretrained:iborm", "can't be resumed"),
        ("train --out file/run", "file"),
        ("eval nowhere", "no run at nowhere"),
        ("eval pretrained:dqn", "pretrained:iborm"),
        ("eval pretrained:iborm --agents 4", "trained for 3 agents"),
        ("eval rank --episodes 0", "--episodes"),
        ("eval rank --episodes 100001", "100,000"),
        ("eval rank --tasks nowhere", "nowhere"),
        ("eval rank --tasks file", "not 0"),
        ("eval rank --opponent random", "board games"),
        ("render rank --out x.mp4", ".gif"),
        ("render rank --out x.png --beliefs", "no classifier"),
        ("plot nowhere --out x.png", "no run"),
        ("play pretrained:iborm", "board game"),
        ("check-port file file", "not an .npz"),
        ("sweep --out s --seed 0-99999999", "10,000"),
        ("sweep --out s --algo smadqn --lambda3 1", "--lambda3"),
        ("sweep --out s --agents 3,99", "--agents"),
        ("sweep --out s --jobs 0", "--jobs"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(command, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert cause in refused(*command.split())
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_plot_keeps_an_odd_folder_name_as_text(small_run, tmp_path):
    odd = shutil.copytree(small_run, tmp_path / "_a$^^$")
    assert cli("plot", small_run, odd, "--all", "--out", tmp_path / "curves.svg").exit_code == 0
    drawn = (tmp_path / "curves.svg").read_text("utf-8")
    for words in ("worst-off agent", "TD loss", "I(z; action)", "I(observation; z)", "_a"):
        assert words in drawn


@pytest.mark.parametrize("source", ["pretrained:iborm", "pretrained:iborm-set"])
def test_render_has_a_frame_for_each_step(source, tmp_path):
    assert cli("render", source, "--out", tmp_path / "a.gif", "--beliefs").exit_code == 0
    assert Image.open(tmp_path / "a.gif").n_frames == scores(source, "--episodes", 1)["mean_steps"]


def test_the_shipped_models_are_small_and_score_well():
    for model in (ROOT / "tinyiborm/pretrained").iterdir():
        assert sum(path.stat().st_size for path in model.iterdir()) < 1e6
    assert scores("pretrained:iborm-vib")["success_rate"] > 0.95
    assert scores("pretrained:iborm")["success_rate"] > 0.985
    assert scores("pretrained:iborm-set", "--episodes", 200)["steps_over_optimal"] < 1.15


def test_help_loads_no_matplotlib():
    command = [sys.executable, "-X", "importtime", ROOT / "cli.py", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports and "matplotlib" not in imports


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/stdout and /dev/full")
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_trace_to_standard_output_is_appended_to_a_redirected_log(mode, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    command = [sys.executable, ROOT / "cli.py", "eval", "rank", "--episodes=2", "--json"]
    with open(tmp_path / "log", mode) as log:
        subprocess.run([*command, "--trace=/dev/stdout"], stdout=log, check=True)
    *earlier, first, second, result = (tmp_path / "log").read_text().splitlines()
    assert earlier == ["earlier"] * (mode == "ab") and json.loads(result)["episodes"] == 2
    assert json.loads(first)["outcome"] == json.loads(second)["outcome"] == "success"
    assert "/dev/full: No space" in refused("eval", "rank", "--trace", "/dev/full")


def test_ctrl_c_while_the_command_loads_gives_no_traceback(tmp_path):
    (tmp_path / "numpy.py").write_text("raise KeyboardInterrupt")
    command = [sys.executable, ROOT / "cli.py", "train"]
    result = subprocess.run(command, env={"PYTHONPATH": str(tmp_path)}, capture_output=True)
    assert (result.returncode, result.stderr) == (130, b"")
