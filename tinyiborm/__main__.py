"""Starts the `tinyiborm` command."""

import os
import sys


def main() -> None:
    # `python -m` puts the current folder first on the path, where a user's file could shadow an
    # installed package. So the current folder is moved to the end.
    if sys.path[0] == os.getcwd():
        sys.path.append(sys.path.pop(0))
    try:
        from tinyiborm.commands.main import main as commands
    except KeyboardInterrupt:
        sys.exit(130)
    commands(prog_name="tinyiborm")


if __name__ == "__main__":
    main()
