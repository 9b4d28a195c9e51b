"""A running mean and standard deviation for each feature of each agent.

Values have the shape (E, L, J, features): episodes, agents, and teammates or frames of history.
"""

import numpy as np

from tinyiborm.common import Array, UserError

# A reading enters the statistics as at most this many standard deviations from the mean. So a wild
# reading, such as -9999 for "missing", can't drown the others.
FAR = 5


def _median(values: Array) -> Array:
    """Of each column without its NaNs, or 0 if it has nothing else. It is always a real reading."""
    middle = np.maximum(np.isfinite(values).sum(0) - 1, 0) // 2
    return np.nan_to_num(np.take_along_axis(np.sort(values, 0), middle[None], 0)[0])


def _by_agent(values: Array, present: Array | None) -> Array:
    """(readings, L, features), with NaN for an agent that the (E, L) mask leaves out."""
    if present is not None:
        values = np.where(present[..., None, None], values, np.nan)
    return values.swapaxes(1, 2).reshape(-1, values.shape[1], values.shape[3])


def compressed(x: Array) -> Array:
    """Beyond FAR, values grow only like a logarithm. They keep their order, and swamp nothing."""
    if (far := np.abs(x) > FAR).any():
        x[far] = np.sign(x[far]) * (FAR + np.log1p(np.abs(x[far]) - FAR))
    return x


def expanded(x: Array) -> Array:
    """Undoes `compressed`."""
    far = np.abs(x) > FAR
    x[far] = np.sign(x[far]) * (FAR + np.expm1(np.abs(x[far]) - FAR))
    return x


class Statistics:
    """A feature is shown as (x - mean) / std + offset. Each of these has the shape (L, features).

    A feature that has never varied has a `std` of 0, and is shown as its offset. The offset says
    where an agent's mean lies within its team, so that one shared network can tell agents apart.
    """

    def __init__(self, table: Array) -> None:
        """One array holds it all, which makes it easy to copy and to save."""
        self.table = table
        self.mean, self.std, self.offset, self.count = table[:4]
        # Of the standardised readings since the last update: their count, sum and sum of squares.
        self.recent = table[4:]

    @classmethod
    def of(cls, values: Array, present: Array) -> "Statistics":
        """From a first sample. Medians say how far is far, before there is a mean to say it."""
        statistics = cls(np.zeros((7, values.shape[1], values.shape[3])))
        statistics.mean[:] = _median(_by_agent(values, present))
        statistics.start_features(values, present)
        statistics.add(statistics.standardised(values), present)
        statistics.update()
        return statistics

    def copy(self) -> "Statistics":
        return Statistics(self.table.copy())

    def start_features(self, values: Array, present: Array | None) -> None:
        """A feature that varies for the first time takes the median of its gaps from the mean."""
        if self.std.all():
            return
        mean = self.mean[:, None].astype(values.dtype)
        if (is_new := (values != mean) & (self.std == 0)[:, None]).any():
            gaps = np.where(is_new, np.abs(values - mean), np.nan)
            self.std += _median(_by_agent(gaps, present))

    def standardised(self, values: Array) -> Array:
        """Values stay in their own precision, so a small signal on a large offset survives."""
        if len(self.mean) not in (1, values.shape[1]):
            raise UserError(f"the run has statistics for {len(self.mean)} agents")
        centred = values - self.mean[:, None].astype(values.dtype)
        centred /= np.where(self.std, self.std, np.inf)[:, None].astype(values.dtype)
        return centred.astype(np.float32, copy=False)

    def add(self, standardised: Array, present: Array | None) -> None:
        """Count these readings toward the next `update`."""
        episodes, agents, teammates, _ = standardised.shape
        weights = np.ones((episodes, agents), np.float32) if present is None else present
        tame = np.minimum(np.maximum(standardised, -FAR), FAR)
        tame *= weights[..., None, None]
        self.recent[0] += teammates * weights.sum(0)[:, None]
        self.recent[1] += np.einsum("eljf->lf", tame)
        self.recent[2] += np.einsum("eljf,eljf->lf", tame, tame)

    def update(self) -> None:
        """Merge the recent readings with the earlier ones, whose mean is 0 and variance 1."""
        count, total, squares = self.recent
        earlier = np.maximum(self.count, 1)  # At first, the medians count as one reading.
        shift = total / (earlier + count)
        variance = (earlier + squares) / (earlier + count) - shift**2
        self.mean += shift * self.std
        self.std *= np.sqrt(variance)
        self.count += count
        self.recent[:] = 0
        team_std = np.sqrt(np.square(self.std).mean(0) + self.mean.var(0))
        self.offset[:] = (self.mean - self.mean.mean(0)) / np.where(team_std, team_std, np.inf)

    def converting(self, other: "Statistics") -> tuple[Array, Array]:
        """a and b, such that a value which `other` standardises to x is a · x + b here."""
        std = np.where(self.std, self.std, np.inf)
        return other.std / std, (other.mean - self.mean) / std

    def merge(self, other: "Statistics") -> None:
        """Count the recent readings of a copy that has been playing in another process."""
        self.std[:] = np.where(self.std, self.std, other.std)
        (a, b), (count, total, squares) = self.converting(other), other.recent
        self.recent += (
            count,
            a * total + b * count,
            a * a * squares + b * (2 * a * total + b * count),
        )

    def renormalise(self, shown: Array, agents: Array, earlier: "Statistics") -> None:
        """Rewrite (..., J, features) values that `earlier` showed to these (...) agents."""
        a, b = self.converting(earlier)
        b += self.offset - a * earlier.offset
        x = expanded(shown.astype(float))
        shown[:] = compressed(a[agents][..., None, :] * x + b[agents][..., None, :])

    def inherit(self, old: "Statistics") -> None:
        """Take over another run's statistics, except for a feature that has other units here."""
        if len(old.mean) != len(self.mean):
            old = Statistics(old.table[:, :1])
        factor = 100  # A trained policy may well range ten times as far as random play does.
        std = np.where(self.std, self.std, old.std)
        is_near = np.abs(self.mean - old.mean) <= factor * old.std
        is_alike = is_near & (std <= factor * old.std) & (old.std <= factor * std)
        self.table[:3] = np.where(is_alike, old.table[:3], self.table[:3])
        self.count[:] = np.maximum(self.count, is_alike * old.count)
