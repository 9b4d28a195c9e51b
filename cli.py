"""`python cli.py train` in a clone is `tinyiborm train`."""

from tinyiborm.__main__ import main

if __name__ == "__main__":
    main()
