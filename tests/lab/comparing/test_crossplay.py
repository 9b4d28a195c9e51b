import csv
from importlib import import_module

import numpy as np
import pytest
from conftest import cli, refused

import tinyiborm
from tests.shared.crossplay import TINY


def test_each_cell_is_what_eval_gives_and_training_partners_are_marked(sweep, tmp_path):
    sweep("pool", seed=[0, 1], view="raw")
    first = next(iter(sorted((tmp_path / "pool").glob("dqn*"))))
    tinyiborm.train("dqn", "learner", partners=[first, "top", "left"], history=2, **TINY)
    printed = cli("crossplay", "learner", "pool", "top", "left", "--episodes", 30, "--out", "x")
    header, *matrix = csv.reader((tmp_path / "x/crossplay.csv").read_text().splitlines())
    assert header[1:] == ["learner", "dqn seed=0", "dqn seed=1", "top", "left"]
    for row, source in zip(matrix[::3], ("learner", "top"), strict=True):
        scores = tinyiborm.evaluate(source, 30, partners="learner+pool+top+left", env=TINY["env"])
        expected = [found["team_return"] for found in scores["partners"].values()]
        assert list(map(float, row[1:])) == pytest.approx(expected, abs=1e-5)
    own = np.array(matrix[0][1:], float)
    line = next(line for line in printed.stdout.splitlines() if line.startswith("| learner |"))
    summed = [float(text) for text in line.split("|")[2:5]]
    assert summed == pytest.approx([own[0], own[[1, 3, 4]].mean(), own[2]], abs=1e-3)
    assert summed[1] != summed[2] and (tmp_path / "x/crossplay.png").exists()


def test_scripts_play_beside_runs_and_own_partners_in_a_team_of_any_size(tmp_path):
    def last_target(seen):
        return np.full(seen.own.shape[:2], 3)

    run = tinyiborm.train("dqn", tmp_path / "four", agents=4, episodes=10)
    rows = tinyiborm.crossplay([run, "rank"], episodes=20)
    assert len(rows) == 4 and rows[-1]["score"] == 1
    assert tinyiborm.evaluate("rank", 20, agents=4, partners=[last_target])["success_rate"] == 0


def test_a_label_shows_a_digest_only_if_nothing_else_tells_runs_apart():
    labels = import_module("tinyiborm.lab.comparing.crossplay")._labels
    names = ["a/dqn_0123abcd_seed=1", "a/ppo_4567abcd_seed=2", "top"]
    assert labels(names) == ["dqn seed=1", "ppo seed=2", "top"]
    assert labels([*names, "a/dqn_89abcdef_seed=1"])[0] == "dqn 0123abcd seed=1"


def test_rivals_get_the_return_of_the_scored_seat(tmp_path):
    pytest.importorskip("pettingzoo")
    from toys import Cue

    class Greater(Cue):
        def step(self, actions):
            _, *rest = super().step(actions)
            return actions - actions[:, ::-1], *rest

    runs = [
        tinyiborm.train("dqn", tmp_path / n, task=Greater(), steps=20, seed=int(n)) for n in "01"
    ]
    rows = tinyiborm.crossplay(runs, task=Greater())
    scores = tinyiborm.evaluate(runs[0], 200, task=Greater(), partners=runs[1:])
    assert scores["team_return"] == 0 and rows[1]["score"] == scores["own_return"] != 0


def test_runs_on_different_options_of_a_task_are_refused(tmp_path):
    pytest.importorskip("pettingzoo")
    for height in "12":
        tinyiborm.train(
            "dqn", tmp_path / height, env="toys:Cue", env_arg=f"height={height}", steps=9
        )
    assert "needs one task" in refused("crossplay", *tmp_path.iterdir(), "--out", tmp_path / "x")


def test_a_matrix_comes_as_a_pdf_with_no_type_3_font_and_an_older_picture_is_redrawn(tmp_path):
    tinyiborm.crossplay(["rank"], tmp_path, episodes=2)
    older = (tmp_path / "crossplay.png").read_bytes()
    cli("crossplay", "rank", "nearest", "--episodes", 2, "--out", tmp_path, "--pictures", "pdf")
    pdf = (tmp_path / "crossplay.pdf").read_bytes()
    assert b"/Type3" not in pdf and b"/FontFile2" in pdf
    assert (tmp_path / "crossplay.png").read_bytes() != older


def test_what_cannot_play_together_is_refused(small_run, tmp_path):
    assert "no run at top, nor is it a script" in refused(
        "crossplay", "top", small_run, "--out", tmp_path
    )
    (tmp_path / "crossplay.csv").write_text("mine")
    assert "would overwrite" in refused("crossplay", "rank", "--out", tmp_path)
