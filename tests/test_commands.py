import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, SMALL, cli, flags, refused
from PIL import Image

import tinyiborm
from tinyiborm.envs.navigation.drawing import draw_paths
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.lab.plots.canvas import new_figure

TASK = '{"agents": [[1.0, 1.0], [9.0, 2.0]], "targets": [[2.0, 8.0], [9.0, 5.0]]}'


def scores(*args):
    result = cli("eval", *args, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_train_shows_progress_and_ends_with_an_evaluation(tmp_path):
    result = cli("train", "--out", tmp_path, *flags(SMALL))
    assert "success" in result.stderr and "left" in result.stderr
    assert [line.split()[-1] for line in result.stdout.splitlines()[2:5]] == [
        "iborm",
        "rank",
        "optimal",
    ]


def test_eval_of_a_task_worked_by_hand(tmp_path):
    (tmp_path / "tasks").write_text(TASK)
    found = scores("rank", "--tasks", tmp_path / "tasks")
    assert (found["episodes"], found["mean_steps"], found["steps_over_optimal"]) == (1, 7, 1)
    assert found["mean_return"] == pytest.approx(7 * -0.2 / 15)
    assert found["success_interval"] == pytest.approx([0.2065, 1], abs=1e-4)
    assert scores("random", "--agents", 7, "--episodes", 5)["steps_over_optimal"] is None


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TASK,
        f"\r\n{TASK}\r\n  \r\n",
        TASK.replace(".0", ""),
        json.dumps(json.loads(TASK), indent=2),
        json.dumps([json.loads(TASK)], indent=2),
        TASK.encode("utf-16"),
        TASK.replace("{", '{"note": "é", ').encode("cp1252"),
        '{"note": "é", "targets": [[9, 5], [2, 8]], "agents": [[9, 2], [1, 1]]}',
    ],
)
def test_a_task_file_as_people_save_it(tmp_path, text):
    for name, content in (("clean", TASK), ("saved", text)):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        scores("nearest", "--tasks", tmp_path / name, "--trace", tmp_path / f"{name}.trace")
    assert (tmp_path / "clean.trace").read_text() == (tmp_path / "saved.trace").read_text()


@pytest.mark.parametrize(
    "line",
    [
        TASK[:-5],
        "[1, 2]",
        "agents,targets",
        TASK.replace("targets", "goals"),
        *(TASK.replace("8.0", bad) for bad in ("NaN", "1e999", '"8"', "true", "8, 1", "5000")),
        TASK.replace("[[2.0", "[[0, 0], [2.0"),
        TASK.replace("[[", "[[0, 0], ["),
        json.dumps({"agents": [[0, 0]] * 51, "targets": [[0, 0]] * 51}),
    ],
)
def test_a_malformed_task_is_named_by_its_line(tmp_path, line):
    (tmp_path / "tasks").write_text(f"{TASK}\n\n{line}\n")
    assert "line 3" in refused("eval", "rank", "--tasks", tmp_path / "tasks")


def test_a_trace_is_a_task_file_that_gives_the_same_scores(small_run, tmp_path):
    trace = tmp_path / "trace.jsonl"
    first = scores(small_run, "--episodes", 600, "--trace", trace)
    assert scores(small_run, "--tasks", trace) == first
    episodes = [json.loads(line) for line in trace.read_text().splitlines()]
    assert np.mean([len(episode["steps"]) for episode in episodes]) == first["mean_steps"]
    assert (
        np.mean([episode["outcome"] == "success" for episode in episodes]) == first["success_rate"]
    )
    assert "overwrite" in refused("eval", "rank", "--tasks", trace, "--trace", trace)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX links and pipes")
def test_output_goes_through_a_link_or_a_pipe_without_replacing_it(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link", "pipe"):
        scores("rank", "--episodes", 1, "--trace", tmp_path / name)
    assert os.read(reader, 10**5) == (tmp_path / "real").read_bytes() != b""
    os.close(reader)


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


def test_a_missing_extra_comes_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    assert "pip install gymnasium" in refused("train", "--algo", "ddpg", "--out", tmp_path)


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


def test_the_shipped_models_are_small_and_good():
    for model in (ROOT / "tinyiborm/pretrained").iterdir():
        assert sum(path.stat().st_size for path in model.iterdir()) < 1e6
    assert scores("pretrained:iborm-vib")["success_rate"] > 0.95
    assert scores("pretrained:iborm")["success_rate"] > 0.985
    assert scores("pretrained:iborm-set", "--episodes", 200)["steps_over_optimal"] < 1.15


def test_help_loads_no_matplotlib():
    command = [sys.executable, "-X", "importtime", ROOT / "cli.py", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports and "matplotlib" not in imports


def test_help_prints_in_an_encoding_without_greek():
    command = [sys.executable, ROOT / "cli.py", "train", "--algo", "iborm", "--help"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert b"Discount ?" in printed


def test_a_switch_reaches_the_run(tmp_path):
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


@pytest.mark.parametrize("agents, warned", [(8, False), (9, True)])
def test_a_team_too_large_to_learn_is_announced_first(agents, warned, tmp_path, monkeypatch):
    monkeypatch.setattr(NavigationKind, "test_episodes", 1)
    said = cli("train", "--agents", agents, "--episodes", 1, "--out", tmp_path).stderr
    assert ("iborm-set" in said.partition("\n[")[0]) == warned


def test_the_step_limit_grows_with_a_task_and_the_picture_follows_it(tmp_path):
    far = {"agents": [[900, 900], [900, 905]], "targets": [[990, 900], [990, 905]]}
    (tmp_path / "tasks").write_text(f"{json.dumps(far)}\n{TASK}")
    found = scores("optimal", "--tasks", tmp_path / "tasks")
    assert (found["success_rate"], found["mean_steps"]) == (1, (90 + 7) / 2)
    axis = new_figure().add_subplot()
    draw_paths(axis, far | {"steps": [], "outcome": None})
    assert 880 < axis.get_xlim()[0] < 900 and 990 < axis.get_xlim()[1] < 1000


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/stdout and /dev/full")
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_trace_to_standard_output_joins_the_log(mode, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    command = [sys.executable, ROOT / "cli.py", "eval", "rank", "--episodes=2", "--json"]
    with open(tmp_path / "log", mode) as log:
        subprocess.run([*command, "--trace=/dev/stdout"], stdout=log, check=True)
    *earlier, first, second, result = (tmp_path / "log").read_text().splitlines()
    assert earlier == ["earlier"] * (mode == "ab") and json.loads(result)["episodes"] == 2
    assert json.loads(first)["outcome"] == json.loads(second)["outcome"] == "success"
    assert "/dev/full: No space" in refused("eval", "rank", "--trace", "/dev/full")


def test_an_evaluation_reports_its_progress():
    seen = []
    tinyiborm.evaluate(
        "rank", episodes=1500, watch=lambda done, total, _: seen.append(done / total)
    )
    assert seen == [1 / 3, 2 / 3, 1]


def test_ctrl_c_while_the_command_loads_gives_no_traceback(tmp_path):
    (tmp_path / "numpy.py").write_text("raise KeyboardInterrupt")
    command = [sys.executable, ROOT / "cli.py", "train"]
    result = subprocess.run(command, env={"PYTHONPATH": str(tmp_path)}, capture_output=True)
    assert (result.returncode, result.stderr) == (130, b"")


def test_help_lists_the_options_of_the_chosen_task_alone():
    usual, chosen = (
        cli("train", "-h").stdout,
        cli("train", "--env", "foraging-8x8-2p-3f", "-h").stdout,
    )
    assert "--badges" in usual and "--view" not in usual and "--time-limit" not in usual
    assert "--badges" not in chosen and "--view" in chosen


def test_a_method_without_hindsight_never_speaks_of_it(tmp_path):
    result = cli("train", "--algo", "dqn", "--test-episodes", 1, "--out", tmp_path, *flags(SMALL))
    assert "hindsight" not in result.output + (tmp_path / "config.json").read_text()


def test_the_first_table_explains_its_columns_its_scripts_and_hindsight():
    lines = cli("eval", "pretrained:iborm", "--episodes", 5).stdout.splitlines()
    explained = {term for line in lines[5:] for term in line.partition(":")[0].split(", ")}
    columns = [title.strip() for title in lines[1].split("  ") if title][:-1]
    scripts = [line.split()[-1] for line in lines[3:5]]
    assert len(columns) == 5 and {*columns, *scripts, "It was trained with hindsight"} <= explained


def test_a_run_that_collects_nothing_is_said_to_be_no_better_than_random_play(tmp_path):
    task = ["--env", "foraging-8x8-2p-2f-coop", "--view", "raw", "--test-episodes", 20]
    printed = cli("train", "--algo", "a2c", *task, "--steps", 50, "--out", tmp_path).stdout
    assert printed.splitlines()[2].split()[1] == "0.00"
    assert "its return is no higher than random play's" in printed
