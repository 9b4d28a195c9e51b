"""A user's own partner and auxiliary loss, as the manual writes them, in every command."""

import json
import re
import shutil
import signal
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from conftest import ROOT, assert_same_run, build, cli, refused, trained

import tinyiborm
from tinyiborm.common.files import read_arrays, write_arrays
from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.sources import hash_of_state as identity
from tinyiborm.methods import METHODS

TASK = {"env": "foraging-6x6-2p-2f-coop", "view": "raw"}
TINY = TASK | {"steps": 1500, "update_every": 300, "hidden1": 8, "hidden2": 8, "test_episodes": 5}


def from_manual(page, name):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    return next(block for block in blocks if f"class {name}" in block)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A folder in which hers.py holds the manual's partner."""
    (tmp_path / "hers.py").write_text(from_manual("partners.md", "Stubborn"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    sys.modules.pop("hers", None)


def edit(path, old, new):
    assert old in (text := path.read_text())
    path.write_text(text.replace(old, new))
    sys.modules.pop("hers", None)


def test_a_partner_class_keeps_a_goal_for_each_of_its_episodes(rng):
    class Constant:
        def reset(self, rng, episodes):
            self.goals = rng.integers(5, size=episodes)

        def act(self, seen):
            assert len(seen.own) == len(self.goals)
            return self.goals[:, None].repeat(3, 1) % 3

        def keep(self, running):
            self.goals = self.goals[running]

    seating = build("dqn", partners=[Constant, "rank", hers := Constant()]).task.seating
    seating.reset(rng, 60)
    rollout, picks, drawn = Rollout(seating, 60), {}, seating.drawn
    for _ in rollout.play(lambda task: task.learners):
        for episode, row, seat in zip(rollout.live, seating.picks, seating.seats, strict=True):
            picks.setdefault(episode, set()).update(np.delete(row, seat))
    assert len(set(rollout.steps)) > 3 and not vars(hers)
    goals = [picks[episode] for episode in np.flatnonzero(drawn != 1)]
    assert {len(goal) for goal in goals} == {1} and set.union(*goals) == {0, 1, 2}


def test_an_own_partner_works_wherever_a_script_does_and_its_run_resumes_exactly(here):
    whole = tinyiborm.train("ppo", "whole", partners="hers:Stubborn+top", **TINY)
    with pytest.raises(KeyboardInterrupt):
        stop = {"watch": lambda *_: signal.raise_signal(signal.SIGINT)}
        tinyiborm.train("ppo", "broken", partners="hers:Stubborn+top", **stop, **TINY)
    assert_same_run(whole, tinyiborm.train(out="broken", resume=True))
    for words in (
        "eval whole",
        "render whole --partners hers:Stubborn --out a.png",
        "crossplay whole hers:Stubborn left --episodes 3 --out matrix",
        "eval hers:Stubborn --env foraging-6x6-2p-2f-coop --episodes 3 --partners top",
    ):
        assert (result := cli(*words.split())).exit_code == 0, result.stderr
    # Another process, with another order of its sets, knows the partner again.
    printed = subprocess.check_output([sys.executable, ROOT / "cli.py", "eval", "whole", "--json"])
    assert json.loads(printed)["partners"]["hers:Stubborn"]["seen"]


def test_an_edited_partner_is_reported_as_changed_and_not_as_unseen(here):
    with pytest.raises(KeyboardInterrupt):
        stop = {"watch": lambda *_: signal.raise_signal(signal.SIGINT)}
        tinyiborm.train("ppo", "run", partners="hers:Stubborn", **stop, **TINY)
    edit(here / "hers.py", "class Stubborn", "# A comment.\nclass Stubborn")
    assert "hers:Stubborn (a training partner)" in cli("eval", "run").stdout
    edit(here / "hers.py", "integers(2,", "integers(1,")
    assert "hers:Stubborn (changed since training)" in cli("eval", "run").stdout
    resumed = cli("train", "--resume", "--out", "run", "--partners", "hers:Stubborn")
    assert "Changed since run was started: hers.py." in resumed.stderr
    assert "changed since training" in resumed.stdout and tinyiborm.evaluate("run")["finished"]


def test_a_run_resumes_after_an_edit_has_altered_what_its_partner_object_holds(here):
    run = tinyiborm.train("ppo", "run", partners=[import_module("hers").Stubborn()], **TINY)
    edit(here / "hers.py", "    def reset", "    def __init__(self): self.n = 1\n    def reset")
    tinyiborm.train(out=run, resume=True, partners=[import_module("hers").Stubborn()])


def test_a_partner_that_fills_a_cache_stays_a_training_partner(here):
    def remembering(memo):
        return lambda seen: memo.setdefault(len(memo), np.zeros(seen.own.shape[:2], int))

    (here / "hers.py").write_text("M = []\ndef f(seen): M.append(1); return 0 * seen.own[..., 0]")
    partners = ["hers:f", remembering({})]
    run = tinyiborm.train("ppo", "run", partners=partners, **TINY)
    found = tinyiborm.evaluate(run, partners=[*partners, import_module("hers").f])["partners"]
    assert [(each["seen"], each["changed"]) for each in found.values()] == [(True, False)] * 3


def test_an_own_partner_sees_the_same_view_in_every_command(here):
    def score(*players, **view):
        found = tinyiborm.evaluate(players[0], 50, partners=players[1:], env=TASK["env"], **view)
        return found["team_return"], found["view"]

    raw = tinyiborm.train("ppo", "raw", **TINY | {"steps": 1})
    relative = tinyiborm.train("ppo", "relative", **TINY | {"steps": 1, "view": "relative"})
    right, wrong = score("top", "hers:Stubborn", view="raw"), score("top", "hers:Stubborn")
    assert right[0] > wrong[0] + 0.2 and (right[1], wrong[1]) == ("raw", "relative")
    for sources, view in (([raw], None), ([relative], "raw"), ([relative, raw], "raw")):
        rows = tinyiborm.crossplay([*sources, "hers:Stubborn", "top"], episodes=50, view=view)
        assert rows[-2]["score"] == right[0] and "shown the raw view" in rows.report
    assert score("hers:Stubborn", raw) == score("hers:Stubborn", raw, view="raw")
    assert "--view" in refused("crossplay", raw, relative, "hers:Stubborn", "--out", "x")
    assert "only one view" in refused("eval", "rank", "--view", "raw")
    printed = cli("eval", "hers:Stubborn", "--env", TASK["env"], "--view", "raw", "--episodes", 2)
    assert "shown the raw view" in printed.stdout


def test_a_run_of_format_4_knows_its_own_partner_by_name(here):
    run = tinyiborm.train("ppo", "run", partners="hers:Stubborn", **TINY)
    entry = {"pool": "partners", "name": "hers:Stubborn", "code": "0123456789abcdef", "weights": 0}
    about = json.dumps({"met": [entry["code"]], "partners": [entry]})
    write_arrays(run / "partners.npz", {"about": np.array(about)})
    resumed = cli("train", "--resume", "--out", run, "--partners", "hers:Stubborn")
    assert "hers:Stubborn (a training partner)" in resumed.stdout


@pytest.mark.parametrize("name", ["tidy:Plain", "tidy:main", "run.inside:act", "os:system"])
def test_a_received_run_cannot_name_any_code_as_its_partner(name, here):
    run = tinyiborm.train("ppo", "run", partners="hers:Stubborn", **TINY | {"steps": 1})
    planted = "raise SystemExit('it ran')\nclass Plain: pass\ndef main(): pass\ndef act(seen): pass"
    (here / "tidy.py").write_text(planted)
    shutil.copy(here / "tidy.py", run / "inside.py")
    about = read_arrays(run / "partners.npz")["about"].item().replace("hers:Stubborn", name)
    write_arrays(run / "partners.npz", {"about": np.array(about)})
    assert re.search("is not run|no code is loaded", refused("eval", run))


def test_a_partners_fingerprint_depends_on_its_content_alone():
    def holding(value):
        return lambda seen: value

    chain = [None]
    for _ in range(5000):
        chain = [chain]
    loop = {"weights": np.arange(3.0), "dice": np.random.default_rng(), "chain": chain}
    loop["itself"] = loop
    before = identity(holding(loop))
    loop["dice"].random()
    assert identity(holding(loop)) == before
    loop["weights"][1] += 1e-9
    assert identity(holding(loop)) != before
    assert identity(holding({"a", "b", 3})) == identity(holding({3, "b", "a"}))


def test_the_manuals_auxiliary_loss_is_short_and_learns_its_teammates_action(monkeypatch):
    code = from_manual("own-method.md", "Liam")
    assert len(code.splitlines()) < 25
    exec(code, scope := {"__name__": __name__})
    monkeypatch.setitem(METHODS, "liam", scope["Liam"])
    method = build("liam", partners="top", steps=30_000, update_every=1000, batch_size=128, **TASK)
    guesses = [row["guess"] for row in method.train()]
    assert guesses[-1] < 0.5 * np.log(6)  # A blind guess among six actions costs ln 6.
    assert trained("liam", env="levers", steps=100).done
