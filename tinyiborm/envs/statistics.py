"""A running mean and standard deviation for each feature of each agent.

Values have the shape (E, L, J, features). E counts episodes, L counts agents, and J counts
teammates or frames of history.
"""

import numpy as np

from tinyiborm.common import Array, UserError

# A value is clipped to this many standard deviations from the mean before it enters the statistics.
# So an outlier, such as -9999 for "missing", can't dominate them.
FAR = 5


def _median(values: Array) -> Array:
    """The lower median of each column, ignoring NaNs. It is 0 for a column of only NaNs."""
    middle = np.maximum(np.isfinite(values).sum(0) - 1, 0) // 2
    return np.nan_to_num(np.take_along_axis(np.sort(values, 0), middle[None], 0)[0])


def _by_agent(values: Array, present: Array | None) -> Array:
    """Reshape to (samples, L, features), with NaN wherever the (E, L) mask `present` is false."""
    if present is not None:
        values = np.where(present[..., None, None], values, np.nan)
    return values.swapaxes(1, 2).reshape(-1, values.shape[1], values.shape[3])


def compressed(x: Array) -> Array:
    """Soft clipping, in place: beyond ±FAR, values grow only logarithmically.

    Outliers then keep their order, but can't dominate a network's input.
    """
    if (far := np.abs(x) > FAR).any():
        x[far] = np.sign(x[far]) * (FAR + np.log1p(np.abs(x[far]) - FAR))
    return x


def expanded(x: Array) -> Array:
    """Undoes `compressed`."""
    far = np.abs(x) > FAR
    x[far] = np.sign(x[far]) * (FAR + np.expm1(np.abs(x[far]) - FAR))
    return x


class Statistics:
    """Normalises a feature x to (x - mean) / std + offset.

    `mean`, `std` and `offset` have the shape (L, features). A feature that has never varied has a
    `std` of 0, and is normalised to its offset. The offset says how an agent's mean differs from
    its team's mean, so that one shared network can still tell the agents apart.
    """

    def __init__(self, table: Array) -> None:
        """All the statistics are rows of one array, which is easy to copy and to save."""
        self.table = table
        self.mean, self.std, self.offset, self.count = table[:4]
        # The count, sum and sum of squares of the standardised values since the last update.
        self.recent = table[4:]

    @classmethod
    def of(cls, values: Array, present: Array) -> "Statistics":
        """Make statistics from a first sample.

        Clipping outliers needs a mean and a standard deviation. Medians give the first estimates of
        both, because outliers hardly affect a median.
        """
        statistics = cls(np.zeros((7, values.shape[1], values.shape[3])))
        statistics.mean[:] = _median(_by_agent(values, present))
        statistics.start_features(values, present)
        statistics.add(statistics.standardised(values), present)
        statistics.update()
        return statistics

    def copy(self) -> "Statistics":
        return Statistics(self.table.copy())

    def start_features(self, values: Array, present: Array | None) -> None:
        """Give a first `std` to each feature that varies for the first time.

        That `std` is the median distance from the mean, among the values that differ from the mean.
        """
        if self.std.all():
            return
        mean = self.mean[:, None].astype(values.dtype)
        if (is_new := (values != mean) & (self.std == 0)[:, None]).any():
            gaps = np.where(is_new, np.abs(values - mean), np.nan)
            self.std += _median(_by_agent(gaps, present))

    def standardised(self, values: Array) -> Array:
        """Return (values - mean) / std, as float32.

        The subtraction uses the values' own precision, so that a small signal on top of a large
        constant is not rounded away.
        """
        if len(self.mean) not in (1, values.shape[1]):
            raise UserError(f"the run has statistics for {len(self.mean)} agents")
        centred = values - self.mean[:, None].astype(values.dtype)
        centred /= np.where(self.std, self.std, np.inf)[:, None].astype(values.dtype)
        return centred.astype(np.float32, copy=False)

    def add(self, standardised: Array, present: Array | None) -> None:
        """Record standardised values for the next `update`."""
        episodes, agents, teammates, _ = standardised.shape
        weights = np.ones((episodes, agents), np.float32) if present is None else present
        clipped = np.minimum(np.maximum(standardised, -FAR), FAR)
        clipped *= weights[..., None, None]
        self.recent[0] += teammates * weights.sum(0)[:, None]
        self.recent[1] += np.einsum("eljf->lf", clipped)
        self.recent[2] += np.einsum("eljf,eljf->lf", clipped, clipped)

    def update(self) -> None:
        """Merge the recent values into the mean and the standard deviation.

        The sums are in standardised units, in which the earlier values have mean 0 and variance 1.
        """
        count, total, squares = self.recent
        earlier = np.maximum(self.count, 1)  # The first estimates count as one sample.
        shift = total / (earlier + count)
        variance = (earlier + squares) / (earlier + count) - shift**2
        self.mean += shift * self.std
        self.std *= np.sqrt(variance)
        self.count += count
        self.recent[:] = 0
        team_std = np.sqrt(np.square(self.std).mean(0) + self.mean.var(0))
        self.offset[:] = (self.mean - self.mean.mean(0)) / np.where(team_std, team_std, np.inf)

    def conversion_from(self, other: "Statistics") -> tuple[Array, Array]:
        """Return a and b such that, if `other` standardises a value to x, we get a · x + b."""
        std = np.where(self.std, self.std, np.inf)
        return other.std / std, (other.mean - self.mean) / std

    def merge(self, other: "Statistics") -> None:
        """Add the recent values that a worker process recorded in its copy of the statistics."""
        self.std[:] = np.where(self.std, self.std, other.std)
        (a, b), (count, total, squares) = self.conversion_from(other), other.recent
        self.recent += (
            count,
            a * total + b * count,
            a * a * squares + b * (2 * a * total + b * count),
        )

    def renormalise(self, normalised: Array, agents: Array, earlier: "Statistics") -> None:
        """Convert values that `earlier` normalised to the current statistics, in place.

        `normalised` has the shape (..., J, features), and `agents` says which agent saw each row.
        """
        a, b = self.conversion_from(earlier)
        b += self.offset - a * earlier.offset
        x = expanded(normalised.astype(float))
        normalised[:] = compressed(a[agents][..., None, :] * x + b[agents][..., None, :])

    def inherit(self, old: "Statistics") -> None:
        """Take over another run's statistics, except for features whose scale is very different."""
        if len(old.mean) != len(self.mean):
            old = Statistics(old.table[:, :1])
        # Scales count as alike within this factor. It is generous, because a trained policy's
        # observations may well vary ten times as much as those of random play.
        factor = 100
        std = np.where(self.std, self.std, old.std)
        is_near = np.abs(self.mean - old.mean) <= factor * old.std
        is_alike = is_near & (std <= factor * old.std) & (old.std <= factor * std)
        self.table[:3] = np.where(is_alike, old.table[:3], self.table[:3])
        self.count[:] = np.maximum(self.count, is_alike * old.count)
