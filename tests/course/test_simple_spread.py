import runpy

import pytest
from conftest import ROOT


def test_the_simple_spread_example_runs(capsys, tmp_path, monkeypatch):
    pytest.importorskip("mpe2")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUICK", "1")
    runpy.run_path(str(ROOT / "examples/simple_spread.py"), run_name="__main__")
    assert capsys.readouterr().out.count("mean return") == 4
