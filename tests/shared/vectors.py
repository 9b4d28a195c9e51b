"""Exported test vectors, and the ports that are checked against them."""

import re

import numpy as np
import pytest
from conftest import ROOT, SMALL, cli

import tinyiborm
from tinyiborm import Observation, Step


class Menu:
    """Two of four actions are allowed, at random. A teammate's action is often not shown."""

    actions, masked = 4, True

    def __init__(self, teammates):
        self.teammates = teammates

    def reset(self, rng, episodes):
        self.rng, self.rows = rng, (episodes, 2)

    def observe(self):
        allowed = self.rng.random((*self.rows, 4)).argsort() < 2
        own = np.concatenate([allowed, self.rng.normal(size=(*self.rows, 3))], -1)
        return Observation(own, self.rng.normal(size=(*self.rows, self.teammates, 5)))

    def step(self, actions):
        shown = self.rng.integers(-1, 4, (*self.rows, self.teammates))
        over = self.rng.random(len(actions)) < 0.3
        return Step(actions / 4, shown, over, np.zeros_like(over))

    def keep(self, running):
        self.rows = running.sum(), 2


RUNS = {
    "paper": {"preset": "paper", "agents": 4},
    "smadron": {"algo": "smadron", "code_scale": 0.5, "hindsight": False},
    "smadqn": {"algo": "smadqn", "double": True},
    "dqn": {"algo": "dqn"},
    "belief": {"algo": "iborm-belief"},
    "belief, masked": {"algo": "iborm-belief", "task": Menu(2)},
    "vib": {"algo": "iborm-vib"},
    "vib, masked": {"algo": "iborm-vib", "task": Menu(2)},
    "masked": {"task": Menu(2)},  # so with double Q, and without hindsight
    "alone": {"task": Menu(0)},
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The exported file for a name in RUNS, or else for the shipped model."""
    folder = tmp_path_factory.mktemp("exports")

    def path(name="shipped"):
        ours, settings = folder / f"{name}.npz", RUNS.get(name, {})
        if not ours.exists():
            run = settings and tinyiborm.train(out=folder / name, **settings, **SMALL)
            tinyiborm.export(run or "pretrained:iborm", ours, task=settings.get("task"))
        return ours

    return path


def load_port(framework, right="", wrong=""):
    pytest.importorskip(framework.removeprefix("py"))
    source = (ROOT / f"examples/{framework}_port.py").read_text("utf-8")
    assert not re.search(r"(import|from) tinyiborm", source)
    assert not right or source.count(right) == 1
    exec(source.replace(right, wrong), port := {"__name__": "port"})
    return lambda given: port["answer"](port["Port"](given), given)


def verdict(ours, answer):
    theirs = ours.with_name("theirs.npz")
    np.savez(theirs, **answer(dict(np.load(ours))))
    result = cli("check-port", ours, theirs)
    return result.exit_code, result.stdout
