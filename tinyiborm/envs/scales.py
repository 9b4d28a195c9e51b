"""The scale of each feature: where its values lie, and how far they spread."""

import numpy as np

from tinyiborm.common import Array, Arrays, UserError

FAR = (
    5  # A value is far beyond this many spreads, and a scale is wrong if it is off by this factor.
)


def _quantile(values: Array, share: float) -> Array:
    """Of each column, without its NaNs. It is `np.nanquantile`, and far quicker on images."""
    places = share * np.maximum(np.isfinite(values).sum(0) - 1, 0)
    return np.take_along_axis(np.sort(values, 0), places.astype(int)[None], 0)[0]


def _measured(values: Array) -> tuple[Array, Array]:
    """Each column's mean and deviation, once its wild readings are tamed. NaNs don't count.

    A column that never varies has an infinite spread, which shows it as 0.
    """
    median = np.nan_to_num(_quantile(values, 0.5))
    gaps = values - median
    reach = np.nan_to_num(_quantile(np.where(gaps != 0, np.abs(gaps), np.nan), 0.9))
    tame = np.ma.masked_invalid(gaps.clip(-3 * reach, 3 * reach))
    spread = np.maximum(tame.std(0).filled(0), reach / FAR)  # A rare flag mustn't swamp the rest.
    return median + tame.mean(0).filled(0), np.where(reach > 0, spread, np.inf)


class Scales:
    """A centre and a spread for each feature of each of L agents.

    One rule sets them: a feature keeps the scale that it has, unless its values show that scale to
    be wrong. An agent starts with its team's scales, and a run with those of its --start-from.
    """

    def __init__(self, centre: Array, spread: Array, resting: Array | None = None) -> None:
        self.centre, self.spread = centre, spread  # (L, features), or one row that serves all
        # The one value of each feature that has never varied, and NaN for the others.
        self.resting = np.full(centre.shape, np.nan) if resting is None else resting

    @classmethod
    def of(cls, values: Array) -> "Scales":
        """From (steps, L, features) values, which are NaN where an agent was absent."""
        centres, spreads = _measured(values)  # each agent's own
        rests = np.isinf(spreads)
        padding = rests & ~rests.all(0)  # It is constant where another agent has a feature.
        pooled = np.where(padding, np.nan, values).reshape(-1, values.shape[-1])
        centre, spread = (np.tile(each, (len(centres), 1)) for each in _measured(pooled))
        scales = cls(centre, spread, np.where(rests, centres, np.nan))
        wrong = ~rests & ~scales.suit(centres, spreads)
        # Half as wide as usual, agents who differ only by where their values lie stay apart.
        scales.zoom(wrong, centres[wrong], 2 * spreads[wrong])
        return scales

    def suit(self, centre: Array, spread: Array) -> Array:
        """Whether values that lie and spread like this come out at a usable size."""
        near = np.abs(centre - self.centre) <= FAR * self.spread
        return near & (spread <= FAR * self.spread) & (self.spread <= FAR * spread)

    def zoom(self, chosen: Array, point: Array, spread: Array) -> None:
        """Give the chosen features a new spread, around a point that is shown as it was before."""
        shown = (point - self.centre[chosen]) / self.spread[chosen]
        self.centre[chosen] = point - shown.clip(-FAR, FAR) * spread
        self.spread[chosen] = spread

    def inherit(self, old: "Scales") -> None:
        """Take over those of another run's scales that suit this task."""
        if len(old.centre) not in (1, len(self.centre)):
            old = Scales(old.centre[:1], old.spread[:1])
        spread = np.where(np.isinf(self.spread), old.spread, self.spread)  # None is known yet.
        kept = old.suit(self.centre, spread) & np.isfinite(old.spread)
        self.centre = np.where(kept, old.centre, self.centre)
        self.spread = np.where(kept, old.spread, self.spread)

    def notice(self, values: Array, absent: Array | None) -> None:
        """Check the scale of any feature that varies for the first time in these (E, L, J, ·)
        values. Its resting value is shown as before, so what a replay holds stays true."""
        gaps = np.abs(values - self.resting[:, None].astype(values.dtype))
        if not (gaps > 0).any():
            return
        gaps[gaps == 0] = np.nan
        if absent is not None:
            gaps[absent] = np.nan
        typical = _quantile(gaps.swapaxes(1, 2).reshape(-1, *self.centre.shape), 0.5)
        woken, spread = np.isfinite(typical), typical / 2  # as for a flag that is up half the time
        wrong = woken & ~self.suit(self.resting, spread)
        self.zoom(wrong, self.resting[wrong], spread[wrong])
        self.resting[woken] = np.nan

    def applied(self, values: Array) -> Array:
        """To (E, L, J, features) values. Float64 keeps a small signal on a large offset."""
        centre, spread = self.centre[:, None], self.spread[:, None]
        if len(centre) not in (1, values.shape[1]):
            if (centre != centre[0]).any() or (spread != spread[0]).any():
                raise UserError(f"the run has scales for {len(centre)} agents, which differ")
            centre, spread = centre[:1], spread[:1]
        scaled = values - centre.astype(values.dtype)
        scaled /= spread.astype(values.dtype)
        return scaled

    def state(self, name: str) -> Arrays:
        """A checkpoint holds finite numbers only, so 0 stands for a spread that isn't known."""
        return {
            name: np.array([self.centre, np.nan_to_num(self.spread, posinf=0)]),
            f"{name}_resting": np.array([np.isfinite(self.resting), np.nan_to_num(self.resting)]),
        }

    @classmethod
    def restored(cls, arrays: Arrays, name: str) -> "Scales":
        """Up to format 3, all agents shared one row, which never changed."""
        centre, spread = map(np.atleast_2d, arrays[name].astype(float))
        rests, values = arrays.get(f"{name}_resting", np.zeros((2, *centre.shape)))
        return cls(centre, np.where(spread, spread, np.inf), np.where(rests, values, np.nan))
