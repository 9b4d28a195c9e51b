"""The command line. Each command parses its flags, calls the library, and prints the result.

No other part of the package imports click.
"""
