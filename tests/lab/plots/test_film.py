from base64 import b64decode
from io import BytesIO

from PIL import Image

import tinyiborm
from tests.shared.curves import RISING, plant


def test_a_notebook_gets_a_still_or_an_animation_and_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    still = tinyiborm.plot(plant(tmp_path / "a", success=RISING))._repr_mimebundle_()
    film = tinyiborm.render("optimal")._repr_mimebundle_()
    assert Image.open(BytesIO(b64decode(still["image/png"]))).format == "PNG"
    assert Image.open(BytesIO(b64decode(film["image/gif"]))).n_frames > 2
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
