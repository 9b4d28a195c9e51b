"""Replay buffers. A batch is a dictionary of arrays with one row for each transition."""

import numpy as np

from tinyiborm.common import Array, Arrays, UserError


class Replay:
    """Keeps the newest `capacity` rows, and samples them uniformly."""

    saved: tuple[str, ...] = ("columns", "added")

    def __init__(self, capacity: int, row_floats: int = 0) -> None:
        if 4 * row_floats * capacity > 500e6:  # A checkpoint has to hold the full buffer.
            raise UserError("the replay would pass its limit of 500 MB: lower --replay-size")
        self.capacity = capacity
        self.store: Arrays = {}  # for each column, room for `capacity` rows
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    @property
    def columns(self) -> Arrays:
        """The rows that are filled, which are all that a checkpoint needs."""
        return {name: column[: len(self)] for name, column in self.store.items()}

    @columns.setter
    def columns(self, filled: Arrays) -> None:
        for name, rows in filled.items():
            self.store[name] = np.zeros((self.capacity, *rows.shape[1:]), rows.dtype)
            self.store[name][: len(rows)] = rows

    def add(self, **batch: Array) -> Array:
        """Store a batch, overwriting the oldest rows if need be. Return the slots that it fills."""
        if not self.store:
            self.columns = {name: rows[:0] for name, rows in batch.items()}
        count = len(next(iter(batch.values())))
        slots = np.arange(self.added, self.added + count)[-self.capacity :] % self.capacity
        for name, rows in batch.items():
            self.store[name][slots] = rows[-self.capacity :]
        self.added += count
        return slots

    def rows(self, slots: Array) -> Arrays:
        return {name: column.take(slots, axis=0) for name, column in self.store.items()}

    def sample(self, rng: np.random.Generator, size: int) -> Arrays:
        """Sample without replacement, so that MINE's negatives always pair different rows."""
        return self.rows(rng.choice(len(self), min(size, len(self)), replace=False))


class PrioritisedReplay(Replay):
    """Samples rows in proportion to their priority (Schaul et al., 2016).

    The priorities are stored in blocks, and each block has a total. This is a sum tree with two
    levels, which NumPy can search for a whole batch at once.
    """

    saved = (*Replay.saved, "priorities", "totals")
    block = 64

    def __init__(self, capacity: int, row_floats: int = 0) -> None:
        super().__init__(capacity, row_floats)
        self.totals = np.zeros(-(-capacity // self.block))
        self.priorities = np.zeros((len(self.totals), self.block))

    def add(self, **batch: Array) -> Array:
        slots = super().add(**batch)
        # New rows get the highest priority, so that they are sampled soon.
        self.prioritise(slots, self.priorities.max() or 1.0)
        return slots

    def prioritise(self, slots: Array, priorities: Array | float) -> None:
        blocks = slots // self.block
        self.priorities.flat[slots] = priorities
        self.totals[blocks] = self.priorities[blocks].sum(1)

    def sample(self, rng: np.random.Generator, size: int) -> Arrays:
        """Sample rows, and add two columns: each row's `slot`, and its importance `weight`.

        The weights have a mean of 1, and correct the bias of sampling by priority.
        """
        ends = self.totals.cumsum()
        blocks = ends.searchsorted(rng.random(size) * ends[-1], "right")
        inner_ends = self.priorities[blocks].cumsum(1)
        slots = blocks * self.block + (
            inner_ends <= rng.random((size, 1)) * inner_ends[:, -1:]
        ).sum(1)
        weights = 1 / self.priorities.flat[slots]
        return self.rows(slots) | {"slot": slots, "weight": (weights / weights.mean()).astype("f")}
