"""The region that a model was trained on, and the map from it to the latent cube [-1, 1]^d."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import le, mul, sub
from typing import Any

import numpy as np

from cobaya_kite.emulator.values import Point, Value, maths
from cobaya_kite.errors import KiteError

# logA_eff is ln(1e10 As exp(-2 tau)). Every model has these axes first, in this order.
BASE_AXES = ("ombh2", "omch2", "theta_MC_100", "ns", "logA_eff", "tau")
BASE_PARAMETERS = ("ombh2", "omch2", "H0", "ns", "tau", "As")
# Their rough means and widths with Planck 2018 TT and its prior on tau.
PLANCK = (
    (0.0223, 0.1205, 1.0409, 0.964, 2.936, 0.055),
    (0.00022, 0.0021, 0.00047, 0.0057, 0.0075, 0.0075),
)
# Spectra are closest to polynomials in these functions of the parameters.
_SCALES = {"ombh2": "log", "omch2": "log", "theta_MC_100": "log", "tau": "sqrt"}
_INVERSES: dict[str, Callable[[Value], Value]] = {"log": np.exp, "sqrt": np.square}
_EDGE = 1 + 1e-6  # a point on the boundary stays inside whatever the rounding


@dataclass(frozen=True)
class Axis:
    """One latent variable: `name`, plus multiples of other parameters where `shear` has any.

    `limits` bound the domain. `core` is the part within them where full accuracy is promised.
    """

    name: str
    limits: tuple[float, float]
    core: tuple[float, float]
    shear: Mapping[str, float] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.name + "".join(f" {k:+.3g} {name}" for name, k in self.shear.items())

    def scaled(self, value: Value) -> Value:
        return getattr(np, _SCALES[self.name])(value) if self.name in _SCALES else value

    def to_cube(self, value: Value) -> Value:
        low, high = self.scaled(np.array(self.limits))
        return 2 * (self.scaled(value) - low) / (high - low) - 1

    def from_cube(self, x: Value) -> Value:
        low, high = self.scaled(np.array(self.limits))
        scaled = low + (x + 1) / 2 * (high - low)
        return _INVERSES[_SCALES[self.name]](scaled) if self.name in _SCALES else scaled


class Domain:
    """A box in the latent variables."""

    def __init__(self, description: Mapping[str, Mapping[str, Any]]) -> None:
        """`description` maps each axis to its `range` and, optionally, `core` and `shear`."""
        self.names = BASE_AXES + tuple(name for name in description if name not in BASE_AXES)
        self.further = self.names[len(BASE_AXES) :]
        self.axes = tuple(_axis(name, description.get(name), self.further) for name in self.names)
        # The corners, in the cube, of the box that is used: all of it, unless a correction for
        # other CAMB settings holds only in part.
        self.trusted = [-_EDGE] * len(self.axes), [_EDGE] * len(self.axes)
        self._further_axes = self.axes[len(BASE_AXES) :]
        ends = np.array([axis.scaled(np.array(axis.limits)) for axis in self.axes])
        self._middles, self._slopes = (
            ends.mean(axis=1).tolist(),
            (2 / np.ptp(ends, axis=1)).tolist(),
        )

    def describe(self) -> dict[str, dict[str, Any]]:
        """The argument that rebuilds this domain."""
        return {
            axis.name: {"range": list(axis.limits), "core": list(axis.core)}
            | ({"shear": dict(axis.shear)} if axis.shear else {})
            for axis in self.axes
        }

    def to_cube(self, p: Point, theta: Value) -> list[Value]:
        """The latent variables of parameters `p` with cosmomc_theta = `theta`."""
        xp = maths(theta)
        log, tau = xp.log, p["tau"]
        scaled = [
            log(p["ombh2"]),
            log(p["omch2"]),
            log(100 * theta),
            p["ns"],
            log(1e10 * p["As"]) - 2 * tau,
            xp.sqrt(tau),
        ]
        for axis in self._further_axes:
            scaled.append(p[axis.name] + sum(k * p[name] for name, k in axis.shear.items()))
        return list(map(mul, map(sub, scaled, self._middles), self._slopes))

    def from_cube(self, x: np.ndarray) -> dict[str, Value]:
        """The parameters at `x`, shape (d,) or (n, d), with cosmomc_theta in place of H0."""
        columns = np.asarray(x, dtype=float).T
        p = {a.name: a.from_cube(column) for a, column in zip(self.axes, columns, strict=True)}
        for axis in reversed(self.axes):
            p[axis.name] = p[axis.name] - sum(k * p[name] for name, k in axis.shear.items())
        p["cosmomc_theta"] = p.pop("theta_MC_100") / 100
        p["As"] = 1e-10 * np.exp(p.pop("logA_eff") + 2 * p["tau"])
        return {name: value if np.ndim(value) else float(value) for name, value in p.items()}

    @property
    def core(self) -> np.ndarray:
        """The core's lower and upper corners in the cube, shape (2, d)."""
        return np.array([axis.to_cube(np.array(axis.core)) for axis in self.axes]).T

    def inside(self, x: list[Value]) -> Value:
        """Whether each point is in the trusted box. NaN is outside."""
        low, high = self.trusted
        if isinstance(x[0], np.ndarray):
            return np.all([(a <= v) & (v <= b) for a, v, b in zip(low, x, high, strict=True)], 0)
        return all(map(le, low, x)) and all(map(le, x, high))


def _axis(name: str, entry: Mapping[str, Any] | None, further: tuple[str, ...]) -> Axis:
    if entry is None:
        raise KiteError(f"The domain lacks {name}; it needs a range for each of {BASE_AXES}.")
    try:
        low, high = (float(v) for v in entry["range"])
        inner_low, inner_high = (float(v) for v in entry.get("core", (low, high)))
        shear = {str(k): float(v) for k, v in entry.get("shear", {}).items()}
        ordered = low <= inner_low < inner_high <= high and math.isfinite(high - low)
    except (AttributeError, KeyError, TypeError, ValueError):
        ordered = False
    if not ordered or set(entry) - {"range", "core", "shear"}:
        raise KiteError(
            f"The domain's entry for {name} is {entry}; write {{range: [low, high]}}, with an "
            "optional core: [low, high] inside it."
        )
    if name in _SCALES and low <= 0:
        raise KiteError(f"The domain of {name} starts at {low}; it must be positive.")
    if shear and (name not in further or not set(shear) <= set(further[further.index(name) + 1 :])):
        raise KiteError(f"{name} can be sheared only by further parameters listed after it.")
    return Axis(name, (low, high), (inner_low, inner_high), shear)
