"""`tools/course.py contest`, with entries that play and entries that fail."""

import csv
import re
import shutil

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from students import python

# isort: split
import contest
import handout

import tinyiborm
from tinyiborm.lab.evaluation import open_player

YARDSTICKS = ROOT / "examples" / "contest"
FOLLOWER = (YARDSTICKS / "follower.py").read_text("utf-8")
ACT = "    def act(self, seen) -> np.ndarray:\n"
# The line with which a follower's `act` begins, and words of the status that follows from it.
FAULTS = {
    "loops": ("while True: print('γ')", "ran for over 2 seconds"),
    "dawdles": ("__import__('time').sleep(0.5)", "ran for over 2 seconds"),
    "crashes": ("raise KeyError('long ' * 10**5)", "raised KeyError on line"),
    "exits": ("__import__('os')._exit(0)", "ended Python"),
    "jumps": ("return np.full(seen.own.shape[:2], 6)", "gave 6, and not a whole number"),
    "mute": ("return None", "shape"),
    # This one fails only after it has played with some of the others.
    "fades": ("self.n = getattr(self, 'n', 0) + 1; assert self.n < 140", "AssertionError"),
}


def hold(folder, out, *options, command=(ROOT / "tools" / "course.py", "contest")):
    done = python(*command, folder, "--out", out, "--episodes", "20", *options)
    assert done.returncode == 0, done.stderr
    with open(out / "ranking.csv", encoding="utf-8", newline="") as file:
        return {row["entry"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """The folder, the ranking of the sound entries, and the ranking once faulty ones join them."""
    folder = tmp_path_factory.mktemp("contest")
    entries = shutil.copytree(YARDSTICKS, folder / "entries")
    tinyiborm.train("dqn", entries / "trained", env=contest.ENV, steps=100, history=2)
    (entries / "γ $x^$").mkdir()
    (entries / "γ $x^$" / "beside.py").write_text("WAIT = 0")
    idle = "from beside import WAIT\nclass Entry:\n def act(self, seen):\n  seen.own[:] = 0\n"
    (entries / "γ $x^$" / "idle.py").write_text(f"{idle}  return seen.own[..., 0] + WAIT")
    clean = hold(entries, folder / "clean")

    for name, (line, _) in FAULTS.items():
        (entries / f"{name}.py").write_text(
            FOLLOWER.replace(ACT, f"{ACT}        {line}\n"), "utf-8"
        )
    (entries / "nameless.py").write_text("x = 1")
    (entries / "essay.pdf").touch()
    tinyiborm.train("dqn", entries / "elsewhere", env="levers", steps=100)
    (shutil.copytree(entries / "trained", entries / "damaged") / "checkpoint.npz").write_text("?")
    return folder, clean, hold(entries, folder / "mixed", "--seconds", "2")


def test_the_ranking_separates_following_stubborn_and_random_entries(held):
    _, clean, _ = held
    assert list(clean)[:3] == ["follower", "entry", "random_play"]
    assert [row["rank"] for row in clean.values()] == list("12345")
    assert float(clean["follower"]["low"]) > float(clean["entry"]["high"])
    assert clean["γ $x^$"]["score"] == "0"  # Every food takes both players.


def test_a_faulty_entry_is_listed_with_its_cause(held):
    *_, mixed = held
    causes = {name: words for name, (_, words) in FAULTS.items()}
    causes |= {"nameless": "no class Entry", "essay": "missing"}
    causes |= {"elsewhere": "trained on levers", "damaged": "damaged"}
    assert {name for name, row in mixed.items() if row["status"] != "ok"} == set(causes)
    for name, words in causes.items():
        assert words in mixed[name]["status"] and len(mixed[name]["status"]) < 500
        assert mixed[name]["score"] == mixed[name]["rank"] == ""


def test_a_faulty_entry_does_not_change_the_other_entries_scores(held):
    _, clean, mixed = held
    assert {name: mixed[name] for name in clean} == clean


def test_the_matrix_and_the_film_are_written(held):
    assert Image.open(held[0] / "mixed" / "crossplay.png").width > 500
    assert Image.open(held[0] / "mixed" / "best-pair.gif").n_frames > 5


def test_a_match_scores_as_crossplay_does():
    referee = contest.Referee(episodes=30, seed=4, seconds=5)
    top, left = contest.Entrant("a", "top"), contest.Entrant("b", "left")
    referee.match(top, left)
    seed = referee.seated(top, left)["seed"]
    cells = tinyiborm.crossplay(["top", "left"], env=contest.ENV, episodes=30, seed=seed)
    assert top.results[left].score == left.results[top].score == cells[1]["score"]


def test_a_run_that_trained_in_one_seat_plays_in_both(tmp_path):
    tinyiborm.train("dqn", tmp_path, env=contest.ENV, steps=100, partners="top", seat=1)
    referee = contest.Referee(episodes=30, seed=0, seconds=5)
    pair = referee.seated(contest.Entrant("a", tmp_path), contest.Entrant("b", "left"))
    with open_player(**pair) as (_, player):
        player.task.reset(np.random.default_rng(0), 30)
        assert set(player.task.seating.seats) == {0, 1}


def test_the_rules_show_how_to_film_the_starter_entry(tmp_path):
    rules = (ROOT / "docs" / "lessons" / "contest.md").read_text("utf-8")
    (call,) = re.findall(r"`(tinyiborm\.render\(.*\))`", rules)
    shutil.copy(YARDSTICKS / "entry.py", tmp_path / "mine.py")
    done = python("-c", f"import tinyiborm; {call}", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert Image.open(tmp_path / "film.gif").n_frames > 5


def test_the_interval_is_as_wide_as_scores_vary_from_seed_to_seed():
    rows = []
    for seed in range(30):
        entry, referee = contest.Entrant("a", "top"), contest.Referee(20, seed, seconds=5)
        house = [contest.Entrant(name, "left", is_house=True) for name in "xyz"]
        entry.results[entry] = contest.Result(1.0, 0.0)
        for partner in house:
            referee.match(entry, partner)
        rows.append(contest.standing(entry))
    margin = np.mean([row["high"] - row["score"] for row in rows])
    assert margin == pytest.approx(2 * np.std([row["score"] for row in rows]), rel=0.3)


def test_the_contest_runs_in_the_handout_and_its_house_partners_can_be_replaced(tmp_path):
    handout.write_course(tmp_path)
    for name in "entries", "secret":
        (tmp_path / name).mkdir()
    shutil.copy(tmp_path / "entry.py", tmp_path / "entries")
    never_loads = FOLLOWER.replace("UP, LOAD = 1, 5", "UP, LOAD = 1, 0")
    (tmp_path / "secret" / "idle.py").write_text(never_loads, "utf-8")
    practise = tmp_path / "entries", tmp_path / "results"
    command = [tmp_path / "contest.py"]
    assert float(hold(*practise, command=command)["entry"]["score"]) > 0.1
    assert hold(*practise, "--house", tmp_path / "secret", command=command)["entry"]["score"] == "0"

    (tmp_path / "secret" / "idle.py").write_text("1 / 0")
    done = python(*command, practise[0], "--out", practise[1], "--house", tmp_path / "secret")
    assert done.returncode == 1 and "house: idle can't play" in done.stderr
