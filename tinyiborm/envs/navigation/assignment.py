"""The bottleneck assignment problem: the yardstick for navigation, never a teacher."""

import numpy as np

from tinyiborm.common import Array


def bottleneck_assignment(costs: Array) -> Array:
    """A different column for each row of an integer matrix, with the least possible worst cost."""
    rows: list[list[int]] = costs.tolist()
    limit = int(max(costs.min(0).max(), costs.min(1).max()))  # nothing lower can work
    owner: dict[int, int] = {}  # column -> row

    def place(row: int, tried: set[int]) -> bool:
        """Find `row` a column within the limit, moving other rows along if need be."""
        for column, cost in enumerate(rows[row]):
            if cost <= limit and column not in tried:
                tried.add(column)
                if column not in owner or place(owner[column], tried):
                    owner[column] = row
                    return True
        return False

    for row in range(len(rows)):
        while not place(row, set()):
            limit += 1
    return np.array(sorted(owner, key=owner.__getitem__))
