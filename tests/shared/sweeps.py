"""The settings of very short sweeps, and their reports."""

BRIEF = {"steps": 40, "warmup": 10, "hidden1": 4, "hidden2": 4}


def report(folder):
    return (folder / "results.md").read_text("utf-8")
