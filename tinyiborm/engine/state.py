"""Saves training state as named arrays, without pickle.

A class lists the attributes to save in its `saved` tuple.
"""

import json
from typing import Any

import numpy as np

from tinyiborm.common import Arrays


def snapshot(value: Any, path: str = "") -> Arrays:
    if isinstance(value, np.random.Generator):
        return {path: np.array(json.dumps(value.bit_generator.state))}
    if hasattr(value, "saved"):
        value = {name: getattr(value, name) for name in value.saved}
    if isinstance(value, dict):
        parts = (snapshot(part, f"{path}/{name}".lstrip("/")) for name, part in value.items())
        return {name: array for part in parts for name, array in part.items()}
    return {path: np.asarray(value)}


def restore(value: Any, arrays: Arrays, path: str = "") -> Any:
    """Load the result of `snapshot` into `value`, which must be built like the saved object."""
    prefix = f"{path}/".lstrip("/")
    if isinstance(value, np.random.Generator):
        value.bit_generator.state = json.loads(arrays[path].item())
    elif hasattr(value, "saved"):
        for name in value.saved:
            setattr(value, name, restore(getattr(value, name), arrays, prefix + name))
    elif isinstance(value, dict) and value:
        value.update({name: restore(part, arrays, prefix + name) for name, part in value.items()})
    elif isinstance(value, dict):  # This dictionary starts empty, as a replay's columns do.
        value.update({k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)})
    elif np.shape(value) != arrays[path].shape:
        raise ValueError(f"{path} has shape {arrays[path].shape}, not {np.shape(value)}")
    else:
        return arrays[path] if isinstance(value, np.ndarray) else arrays[path].item()
    return value
