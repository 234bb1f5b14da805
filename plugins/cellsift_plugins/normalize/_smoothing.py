"""Kernel estimates in one dimension, with R's conventions."""

import numpy as np
from numpy.polynomial.hermite_e import hermeval

from cellsift import Floats, Labels
from cellsift_plugins._shared.lazy import optimize

_GRID = 512


def sheather_jones(x: Floats) -> float:
    """The solve-the-equation bandwidth of Sheather and Jones (1991), binned as in R's `bw.SJ`."""
    count = len(x)
    width = np.ptp(x) * 1.01 / 1000
    scale = _robust_deviation(x, 1.349)
    bins = np.trunc(x / width).astype(np.intp)
    heights = np.bincount(bins - bins.min()).astype(float)
    pairs = np.correlate(heights, heights, "full")[len(heights) - 1 :]
    pairs[1:] *= 2

    def functional(order: int, bandwidth: float) -> float:
        z = np.arange(len(pairs)) * width / bandwidth
        derivative = hermeval(z, [0] * order + [1]) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        return float(pairs @ derivative) / (count * (count - 1) * bandwidth ** (order + 1))

    ratio = functional(4, 1.24 * scale * count ** (-1 / 7)) / -functional(
        6, 1.23 * scale * count ** (-1 / 9)
    )

    def excess(bandwidth: float) -> float:
        curvature = functional(4, 1.357 * ratio ** (1 / 7) * bandwidth ** (5 / 7))
        return float((2 * np.sqrt(np.pi) * count * curvature) ** (-1 / 5) - bandwidth)

    upper = 1.144 * scale * count ** (-1 / 5)
    lower = 0.1 * upper
    tolerance = 0.1 * lower
    while excess(upper) > 0:
        upper *= 1.2
    while excess(lower) < 0:
        lower /= 1.2
    return float(optimize.brentq(excess, lower, upper, xtol=tolerance))


def density(x: Floats) -> Floats:
    """A Gaussian kernel estimate at each x, up to a constant."""
    bandwidth = 1.06 * _robust_deviation(x, 1.34) * len(x) ** (-1 / 5)
    heights, edges = np.histogram(x, _GRID)
    grid = (edges[1:] + edges[:-1]) / 2
    kernel = np.exp(-0.5 * (np.arange(1 - _GRID, _GRID) * (grid[1] - grid[0]) / bandwidth) ** 2)
    return np.asarray(np.interp(x, grid, np.convolve(heights, kernel, "valid")))


def kernel_regression(x: Floats, rows: Floats, at: Floats, deviation: float) -> Floats:
    """Nadaraya-Watson estimates of each of `rows`, held level beyond the range of `x`."""
    grid = np.linspace(x.min(), x.max(), _GRID // 2)
    squares = (grid / deviation).astype(np.float32)[:, None] - (x / deviation).astype(np.float32)
    squares *= squares
    squares -= squares.min(axis=1, keepdims=True)  # so that a gap in x takes the nearest values
    within_reach = squares < 16
    np.minimum(squares, 16, out=squares)
    squares *= -0.5
    weights = np.exp(squares, out=squares)
    weights *= within_reach
    estimates = rows.astype(np.float32) @ weights.T / weights.sum(axis=1)
    return np.array([np.interp(at, grid, estimate) for estimate in estimates])


def local_robust_scores(x: Floats, y: Floats, width: float) -> Floats:
    """How many robust deviations y lies from its bin of x: the lesser over two staggered grids."""
    scores = []
    for shift in (0, 0.5):
        bins = np.unique(np.ceil((x - x.min()) / width + shift + 1e-12), return_inverse=True)[1]
        distances = np.abs(y - _medians(y, bins))
        scores.append(distances / (1.4826 * _medians(distances, bins) + np.finfo(float).eps))
    lower: Floats = np.minimum(*scores)
    return lower


def _medians(values: Floats, bins: Labels) -> Floats:
    ascending = np.argsort(values)
    ordered = values[ascending[np.argsort(bins[ascending].astype(np.uint16), kind="stable")]]
    sizes = np.bincount(bins)
    starts = np.cumsum(sizes) - sizes
    medians: Floats = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    return medians[bins]


def _robust_deviation(x: Floats, quartile_span: float) -> float:
    deviation = x.std(ddof=1)
    (lower, upper) = np.percentile(x, [25, 75])
    return float(min(deviation, (upper - lower) / quartile_span) or deviation)
