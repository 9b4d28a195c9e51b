import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from tests.shared.scores import scores
from tinyiborm.common.files import locked


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX links and pipes")
def test_output_goes_through_a_link_or_a_pipe_without_replacing_it(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link", "pipe"):
        scores("rank", "--episodes", 1, "--trace", tmp_path / name)
    assert os.read(reader, 10**5) == (tmp_path / "real").read_bytes() != b""
    os.close(reader)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_worker_that_was_forked_under_the_lock_does_not_keep_it(tmp_path):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        for _ in range(2):
            with locked(tmp_path):
                assert pool.submit(abs, -1).result() == 1
