"""`python cli.py train` in a clone is `tinyiborm train`."""

from tinyiborm.commands.main import main

if __name__ == "__main__":
    main(prog_name="tinyiborm")
