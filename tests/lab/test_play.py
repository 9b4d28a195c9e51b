"""`play` with a person as the partner, and `render --beliefs`, on levers and foraging."""

import re

import numpy as np
import pytest
from conftest import cli, refused
from matplotlib.figure import Figure

import tinyiborm
from tinyiborm.envs.foraging.drawing import ACTIONS
from tinyiborm.lab.beliefs import beliefs_of
from tinyiborm.lab.evaluation import open_player

BOARD = "foraging-6x6-2p-2f-coop"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    settings = {
        "levers": {"algo": "iborm-belief", "env": "levers", "steps": 20_000},
        "ppo": {"algo": "ppo", "env": "levers", "steps": 2000, "reads": "belief"},
        "blind": {"algo": "dqn", "env": "levers", "steps": 100},
        "foraging": {"algo": "smadron", "env": BOARD, "steps": 20_000, "update_every": 32},
        "crowd": {"algo": "smadron", "env": "foraging-2s-6x6-3p-2f", "steps": 100},
    }
    folder = tmp_path_factory.mktemp("runs")
    return {name: tinyiborm.train(out=folder / name, **each) for name, each in settings.items()}


def likeliest(shown):
    """The action with the highest chance, in each line that shows a belief."""
    lines = re.findall(r"It believes that .*", shown)
    chances = [re.findall(r"(\w+): +(\d+)%", line) for line in lines]
    return [max(pairs, key=lambda pair: int(pair[1]))[0] for pairs in chances]


def test_on_levers_the_agent_reads_the_persons_pulls(runs):
    pulls = list("33333000004444412121")
    shown = cli("play", runs["levers"], typed="\n".join(["7", *pulls])).stdout
    assert "'7' is not a legal move" in shown
    assert np.mean(np.array(likeliest(shown)) == pulls) >= 0.9
    matches = np.sum(np.array(re.findall(r"agent pulled (\d)", shown)) == pulls)
    assert matches >= 8 and shown.endswith(f"a return of {matches / 20:.2f}.\n")


@pytest.mark.parametrize("name, beliefs", [("ppo", 2), ("blind", 0)])
def test_a_notebook_plays_until_the_person_quits(name, beliefs, runs, monkeypatch, capsys):
    typed = iter(["1", " 2 ", "Quit"])
    monkeypatch.setattr("builtins.input", lambda question: next(typed))
    tinyiborm.play(runs[name])
    shown = capsys.readouterr().out
    assert shown.count("agent pulled") == 2 and len(likeliest(shown)) == beliefs


@pytest.mark.parametrize("seed", range(3))
def test_on_foraging_the_persons_player_makes_the_typed_moves(seed, runs):
    moves = ["up", "a", "down", "d", "s", "right", "w", "left"]
    shown = cli("play", runs["foraging"], "--seed", seed, typed="\n".join(moves)).stdout
    (me,) = set(re.findall(r"Your move as (\w)", shown))
    assert f"The agent is {me}" not in shown
    boards = re.findall(r"\n\n((?:.{18}\n){6})", shown)
    places = [divmod(board.replace("\n", "").index(me) // 3, 6) for board in boards]
    steps = {"up": (-1, 0), "left": (0, -1), "down": (1, 0), "right": (0, 1)}
    meant = ["up", "left", "down", "right", "down", "right", "up", "left"]
    made = list(map(tuple, np.diff(places, axis=0)))
    assert len(made) == len(moves) and sum(step != (0, 0) for step in made) >= 4
    for name, step, believed in zip(meant, made, likeliest(shown), strict=True):
        assert step == (0, 0) or (step, believed) == (steps[name], name)


def test_a_person_moves_all_the_other_players_to_the_end(runs):
    shown = cli("play", runs["crowd"], typed="wait\n" * 100).stdout
    assert len(set(re.findall(r"Your move as (\w)", shown))) == 2
    assert re.search(r"collected \d+% of the food.\n$", shown)


def test_what_cant_be_played_or_drawn_is_refused(runs, tmp_path):
    assert "not navigation" in refused("play", "pretrained:iborm")
    assert "--second is for board games" in refused("play", runs["levers"], "--second")
    out = tmp_path / "a.png"
    assert "no classifier" in refused("render", runs["blind"], "--beliefs", "--out", out)


def belief_panels(run, **options):
    with open_player(run, 0, **options) as (kind, player):
        frames = list(kind.film(player, 0, beliefs=beliefs_of(player)))
    for frame in frames[-8:]:
        frame(figure := Figure())
        yield figure.axes[1]


def test_a_film_of_levers_shows_beliefs_that_name_the_true_pulls(runs):
    *_, panel = belief_panels(runs["levers"])
    assert np.mean(panel.images[0].get_array().argmax(0) == panel.lines[0].get_ydata()) >= 0.9


def test_a_film_of_foraging_marks_the_partners_true_move(runs):
    def loading(seen):
        return np.full(seen.own.shape[:2], ACTIONS.index("load"))

    for panel in belief_panels(runs["foraging"], partners=[loading]):
        assert sum(bar.get_width() for bar in panel.patches) == pytest.approx(1, abs=1e-5)
        assert panel.lines[0].get_ydata() == pytest.approx([ACTIONS.index("load")])


@pytest.mark.parametrize("name", ["ppo", "crowd"])
def test_render_draws_beliefs_in_a_second_panel(name, runs, tmp_path):
    from matplotlib.image import imread

    sizes = []
    for flags in [], ["--beliefs"]:
        assert cli("render", runs[name], "--out", tmp_path / "a.png", *flags).exit_code == 0
        sizes.append(imread(tmp_path / "a.png").size)
    assert sizes[1] == 2 * sizes[0]
