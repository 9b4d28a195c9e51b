"""Starts the `tinyiborm` command."""

import os
import sys


def main() -> None:
    if sys.path[0] == os.getcwd():  # `python -m` lets files here pass for installed packages.
        sys.path.append(sys.path.pop(0))
    try:
        from tinyiborm.commands.main import main as commands
    except KeyboardInterrupt:
        sys.exit(130)
    commands(prog_name="tinyiborm")


if __name__ == "__main__":
    main()
