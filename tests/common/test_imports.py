import sys

from conftest import refused


def test_a_missing_extra_comes_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    assert "pip install gymnasium" in refused("train", "--algo", "ddpg", "--out", tmp_path)
