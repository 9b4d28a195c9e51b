"""95% intervals."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

import numpy as np


def wilson_interval(successes: float, trials: int) -> list[float]:
    """The interval of a rate. It stays between 0 and 1, also after few trials."""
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
