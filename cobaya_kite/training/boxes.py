"""Boxes in the latent variables, sized to hold a posterior."""

from collections.abc import Mapping

import numpy as np

from cobaya_kite.emulator.domain import BASE_AXES, PLANCK

Box = dict[str, tuple[float, float]]

_SIGMAS = 5.5  # a proposal of a long chain lands beyond this once or twice
_LEAST = {"ombh2": 0.005, "omch2": 0.01, "tau": 0.01, "mnu": 0.0, "r": 0.0, "meffsterile": 0.0}


def around_planck(fixed: Mapping[str, float]) -> Box:
    """The six standard axes, about Planck's values or the `fixed` ones."""
    return {
        name: _clipped(name, fixed.get(name, mean), 7 * width, {})
        for name, mean, width in zip(BASE_AXES, *PLANCK, strict=True)
    }


def around(draws: Mapping[str, np.ndarray], limits: Box) -> Box:
    """The box for `draws` of a posterior, within the priors' `limits`."""
    box = {}
    for name, values in draws.items():
        # The wider side counts, since a prior's edge may cut the other short.
        low, middle, high = np.nanpercentile(values, [15.87, 50, 84.13])
        least = PLANCK[1][BASE_AXES.index(name)] / 10 if name in BASE_AXES else 0.0
        box[name] = _clipped(
            name, middle, _SIGMAS * max(middle - low, high - middle, least), limits
        )
    return box


def widened(box: Box, wanted: Box, limits: Box) -> Box:
    """Better ranges for the axes on which `box` does not hold the middle half of `wanted`."""
    # A posterior that the box cut off looks narrower than it is, so a box only ever grows.
    return {
        name: _clipped(name, (low + high) / 2, max(np.ptp(box[name]), high - low), limits)
        for name, (low, high) in wanted.items()
        if (3 * low + high) / 4 < box[name][0] or box[name][1] < (low + 3 * high) / 4
    }


def _clipped(name: str, middle: float, reach: float, limits: Box) -> tuple[float, float]:
    least, most = limits.get(name, (-np.inf, np.inf))
    return max(middle - reach, least, _LEAST.get(name, -np.inf)), min(middle + reach, most)
