from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

import tinyiborm
from tests.shared.crossplay import TINY


@pytest.fixture
def sweep(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(import_module("tinyiborm.lab.comparing.sweep"), "_draw", lambda *_: None)
    with ThreadPoolExecutor(1) as here:
        yield lambda out, **axes: tinyiborm.sweep(out, executor=here, algo="dqn", **TINY | axes)
