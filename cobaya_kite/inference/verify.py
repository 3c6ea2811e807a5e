"""Whether the emulator moved a chain's posterior, by real CAMB at some of its points."""

import io
import json
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cobaya.model import Model
from getdist import MCSamples
from tqdm import tqdm

from cobaya_kite.boltzmann.pool import in_parallel, worker_count
from cobaya_kite.chains import chain_root, load_chain
from cobaya_kite.errors import KiteError
from cobaya_kite.inference.set_up import quiet_model
from cobaya_kite.inputs import KITE_NAMES, read_input, theory_name, theory_options, with_theory

MAX_POINTS = 5000
_models: dict[str, Model] = {}  # in each worker, so that it reads the likelihoods' data once


@dataclass(frozen=True)
class Shifts:
    """Delta chi2 is CAMB's less the chain's.

    `shifts` maps each parameter to how far its mean would move with CAMB, and the standard
    error of that, both in units of the parameter's posterior width.
    """

    mean_delta_chi2: float
    std_delta_chi2: float
    shifts: dict[str, tuple[float, float]]

    @property
    def largest(self) -> float:
        return max(abs(shift) for shift, _ in self.shifts.values())

    @property
    def largest_error(self) -> float:
        return max(error for _, error in self.shifts.values())


@dataclass(frozen=True)
class Verification:
    """`emulator` is against CAMB at the model's accuracy; `own_accuracy` at the input's."""

    points: int
    tolerance: float
    emulator: Shifts
    own_accuracy: Shifts | None

    @property
    def passed(self) -> bool:
        """Every shift is within the tolerance, and is known well enough to say so."""
        return max(self.emulator.largest, 2 * self.emulator.largest_error) <= self.tolerance


def verify(
    root: str | Path,
    points: int | None = None,
    *,
    tolerance: float = 0.1,
    own_accuracy: bool = False,
    burn_in: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    packages_path: str | None = None,
) -> Verification:
    """Check the chain at `root`. By default on 2 d + 12 points, for d sampled parameters."""
    if not tolerance > 0 or seed < 0:
        raise KiteError(
            f"The tolerance, {tolerance}, must be positive, and the seed, {seed}, 0 or more."
        )
    root = chain_root(root)
    chain = load_chain(root, burn_in)
    info = read_input(f"{root}.updated.yaml")
    name = theory_name(info, KITE_NAMES)
    if name is None:
        raise KiteError(f"The chain {root} was not made with Kite, so there is nothing to verify.")
    options = {
        k: v for k, v in theory_options(info).items() if k not in ("input_params", "output_params")
    }
    with quiet_model(with_theory(info, name, options), packages_path) as model:
        sampled = list(model.parameterization.sampled_params())
        kite = model.theory[name]
        given = {kite.translate_param(p) for p in (*kite.input_params, *kite.input_params_extra)}
        settings = kite.stand_in.settings | kite.stand_in.constants
    fewest = len(sampled) + 4
    points = 2 * len(sampled) + 12 if points is None else points
    if not fewest <= points <= min(MAX_POINTS, chain.numrows):
        raise KiteError(
            f"With {len(sampled)} sampled parameters, ask for {fewest} to"
            f" {min(MAX_POINTS, chain.numrows)} points, not {points}."
        )
    rows = np.random.default_rng(seed).choice(
        chain.numrows, points, replace=False, p=chain.weights / chain.norm
    )
    tasks = {int(row): {p: float(chain[p][row]) for p in sampled} for row in rows}
    count = worker_count(settings, workers)

    def against(extra_args: dict[str, Any], label: str) -> Shifts:
        kept = {
            key: options[key]
            for key in ("path", "ignore_obsolete", "requires", "provides")
            if key in options
        }
        real = with_theory(info, "camb", kept | {"extra_args": extra_args})
        results = in_parallel(partial(_evaluate, real, packages_path), tasks, count)
        found = dict(tqdm(results, label, points, unit="run", disable=None))
        return _shifts(chain, sampled, rows, [found[row] for row in rows])

    emulated = {key: value for key, value in settings.items() if key not in {*given, "redshifts"}}
    return Verification(
        points,
        tolerance,
        against(emulated, "CAMB"),
        against(options.get("extra_args") or {}, "CAMB, own accuracy") if own_accuracy else None,
    )


def _evaluate(
    info: dict[str, Any], packages_path: str | None, point: dict[str, float]
) -> dict[str, float]:
    key = json.dumps(info, default=repr)
    if key not in _models:
        _models.clear()
        # The parent has already shown what setting up this input has to say.
        with redirect_stdout(io.StringIO()):
            _models[key] = quiet_model(info, packages_path)
    likes, derived = _models[key].loglikes(point, as_dict=True)
    if not np.isfinite(chi2 := -2 * sum(likes.values())):
        raise KiteError(f"With real CAMB the likelihood is zero at the chain's point {point}.")
    return {name: v for name, v in derived.items() if not name.startswith("chi2")} | {"chi2": chi2}


def _shifts(
    chain: MCSamples, sampled: list[str], rows: np.ndarray, found: list[dict[str, float]]
) -> Shifts:
    """Reweighting by exp(-delta chi2 / 2) moves a mean by -cov(parameter, delta chi2) / 2.

    A linear fit to delta chi2 gives that covariance from few points. A derived parameter also
    moves by the mean change in its own value.
    """
    derived = [name for name in found[0] if name != "chi2" and name in chain.index]
    changes = {
        name: np.array([f[name] for f in found]) - chain[name][rows] for name in ("chi2", *derived)
    }
    names = sampled + derived
    covariance = chain.cov(names)
    widths = np.sqrt(np.diag(covariance))
    correlation = (covariance / np.outer(widths, widths))[:, : len(sampled)]
    scaled = [(chain[name][rows] - chain.mean(name)) / chain.std(name) for name in sampled]
    design = np.column_stack([*scaled, np.ones(len(rows))])
    solver = np.linalg.pinv(design)
    delta = changes["chi2"]
    variance = np.sum((delta - design @ solver @ delta) ** 2) / (len(rows) - design.shape[1])
    response = -correlation @ solver[:-1] / 2
    shifts, errors = response @ delta, np.sqrt(variance * np.sum(response**2, axis=1))
    for i, name in enumerate(derived, len(sampled)):
        shifts[i] += changes[name].mean() / widths[i]
        errors[i] = np.hypot(errors[i], changes[name].std(ddof=1) / widths[i] / np.sqrt(len(rows)))
    by_name = {name: (float(s), float(e)) for name, s, e in zip(names, shifts, errors, strict=True)}
    return Shifts(float(delta.mean()), float(delta.std(ddof=1)), by_name)
