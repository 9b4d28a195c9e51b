"""95% confidence intervals."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

import numpy as np


def wilson_interval(successes: float, trials: int) -> list[float]:
    """Wilson's interval for a success rate. It stays between 0 and 1, even after few trials."""
    z = NormalDist().inv_cdf(0.975)
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return [0.0 if successes == 0 else centre - half, 1.0 if successes == trials else centre + half]


def t_quantile(degrees: int) -> float:
    """The 97.5% quantile of Student's t distribution with ν = `degrees` degrees of freedom.

    With t = √ν tan θ, the density of θ is proportional to cos^(ν-1) θ, which is summed on a grid.
    """
    edges = np.linspace(0, math.pi / 2, 10_001)
    mass = (np.cos((edges[1:] + edges[:-1]) / 2) ** (degrees - 1)).cumsum()
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and half the width of its interval. For a single value, the half width is NaN."""
    if len(values) < 2:
        return (values[0] if values else math.nan), math.nan
    return fmean(values), t_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))
