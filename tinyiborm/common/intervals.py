"""95% intervals."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

import numpy as np

FEW_SEEDS = 3  # up to this many say more themselves than an interval would
Range = tuple[float, float]


def wilson_interval(successes: float, trials: int) -> list[float]:
    z = NormalDist().inv_cdf(0.975)
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return [0.0 if successes == 0 else centre - half, 1.0 if successes == trials else centre + half]


def t_quantile(degrees: int) -> float:
    """Student's two-sided 95% point. With t = √ν tan θ, the density of θ is cos^(ν-1) θ."""
    edges = np.linspace(0, math.pi / 2, 10_001)
    mass = (np.cos((edges[1:] + edges[:-1]) / 2) ** (degrees - 1)).cumsum()
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and half the width of its interval. One value has no interval: NaN."""
    if len(values) < 2:
        return (values[0] if values else math.nan), math.nan
    return fmean(values), t_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))


def seed_interval(values: Sequence[float], possible: Range) -> Range | None:
    """The mean's interval. There is none for a few seeds, nor one that claims the impossible."""
    if len(values) <= FEW_SEEDS:
        return None
    mean, half = mean_interval(values)
    inside = possible[0] <= mean - half and mean + half <= possible[1]
    return (mean - half, mean + half) if inside else None


def camps(values: Sequence[float], scale: float) -> list[list[float]]:
    """The values in order: as two lists if a wide gap parts them, and else as one.

    A wide gap is two thirds of their span, and a fifth of the score's `scale`.
    """
    ordered = sorted(values)
    gaps = np.diff(ordered, prepend=ordered[0])
    cut = int(gaps.argmax())
    wide = gaps[cut] > max(2 / 3 * gaps.sum(), scale / 5)
    return [ordered[:cut], ordered[cut:]] if wide else [ordered]
