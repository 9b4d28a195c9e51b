"""The user's own names for the lines of a figure."""

import re
from collections.abc import Iterable, Mapping

from tinyiborm.common import UserError


def _renamed(label: str, old: str, new: str) -> str:
    """Replace `old` with `new` in a label. `old` is a run's name, or whole words of the label."""
    if label.rpartition(" (")[0] == old:
        return new
    return re.sub(rf"(?<!\S){re.escape(old)}(?!\S)", lambda _: new, label)


def relabelled(labels: list[str], given: str | Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    """Map each label to its new text. `given` is OLD=NEW, a list of those, or a dictionary."""
    if isinstance(given, Mapping):
        readings = [[pair] for pair in given.items()]
    # A label may itself contain =, so each = is tried as the separator, starting from the last.
    else:
        pairs = [given] if isinstance(given, str) else given
        cuts = ((pair, [at for at, sign in enumerate(pair) if sign == "="]) for pair in pairs)
        readings = [[(pair[:at], pair[at + 1 :]) for at in reversed(ats)] for pair, ats in cuts]
    changes = {}
    for options in readings:
        known = (o for o in options if o[0] and any(_renamed(x, o[0], "") != x for x in labels))
        if not (change := next(known, None)):
            listed = "; ".join(dict.fromkeys(labels))
            raise UserError(f"--label must be OLD=NEW, with OLD from these lines' labels: {listed}")
        changes[change[0]] = change[1]
    renamed = {}
    for label in labels:  # If several OLDs fit a label, the longest is used.
        texts = (_renamed(label, old, changes[old]) for old in sorted(changes, key=len)[::-1])
        renamed[label] = next((text for text in texts if text != label), label)
    if len(set(renamed.values())) < len(renamed):
        raise UserError("--label would give two lines one name")
    return renamed
