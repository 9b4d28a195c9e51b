"""The process in which marking.py runs one student's answers. It is sent no expected results."""

import sys
from pathlib import Path

from apart import serve

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples" / "exercises"))

from attempts import BARRED, Answers  # noqa: E402

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(BARRED))  # This also stops `importlib`.
    serve(Answers)
