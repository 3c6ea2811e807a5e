"""A recipe for a user's Cobaya input, with a domain around its posterior.

Small pilot models find the posterior: each covers a box, and if the posterior does not fit
in it the next covers a better one.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cobaya import mpi
from cobaya.yaml import yaml_dump

from cobaya_kite.boltzmann.keywords import OUTPUT_CHOICES
from cobaya_kite.emulator.domain import BASE_AXES, PLANCK, Domain
from cobaya_kite.errors import KiteError
from cobaya_kite.files import write_text
from cobaya_kite.inference.posterior import Posterior
from cobaya_kite.inference.search import best_fit
from cobaya_kite.inference.set_up import quiet_model
from cobaya_kite.inference.start import reference
from cobaya_kite.inputs import read_input, theory_options, with_theory
from cobaya_kite.theory import Kite
from cobaya_kite.theory.needs import BASE_INPUTS, Needs
from cobaya_kite.training.pipeline import Say, Training, require_keras
from cobaya_kite.training.recipe import LMAX_LIMITS, Recipe, parse_recipe

_SIGMAS = 5.5  # a proposal of a long chain lands beyond this once or twice
_PILOTS = 4
_DRAWS = 2000
_LEAST = {"ombh2": 0.005, "omch2": 0.01, "tau": 0.01, "mnu": 0.0, "r": 0.0, "meffsterile": 0.0}
_PIVOT = 0.345  # data fix w + 0.345 wa far better than w
_Box = dict[str, tuple[float, float]]


class Questioner(Kite):
    """Notes what the input needs, and stops short of choosing a model."""

    def initialize_with_provider(self, provider: Any) -> None:
        self.refuse_misspellings(provider.model)
        self.found = self.needs(provider.model)


def stored_or_new_recipe(
    info: dict[str, Any], folder: Path, workers: int | None, say: Say
) -> Recipe:
    """The recipe is kept in the folder, so that resuming and shards all use the same one."""
    blocks = {key: info.get(key) for key in ("params", "likelihood", "prior")}
    content = json.dumps([blocks, theory_options(info).get("extra_args")], default=repr)
    header = (
        f"# For the Cobaya input with digest {hashlib.sha256(content.encode()).hexdigest()[:16]}\n"
    )
    path = folder / "recipe.yaml"
    if not mpi.share(path.exists()):
        recipe = _new_recipe(info, folder, workers, say)
        if mpi.is_main_process():
            write_text(path, header + yaml_dump(recipe.describe()))
        mpi.sync_processes()
    if not path.read_text("utf-8").startswith(header):
        raise KiteError(
            f"{folder} was started for another input. Use a new folder, or give {path} as the"
            " input."
        )
    return parse_recipe(read_input(path))


def _new_recipe(info: dict[str, Any], folder: Path, workers: int | None, say: Say) -> Recipe:
    require_keras()
    dropped = ("model", "outside", "input_params", "output_params")
    options = {k: v for k, v in theory_options(info).items() if k not in dropped}
    if options.get("path") not in (None, "global"):
        raise KiteError(
            "Training uses the installed CAMB. Install your build with `pip install -e`, and remove"
            " `path`."
        )
    with quiet_model(with_theory(info, "kite", options | {"external": Questioner})) as model:
        kite, posterior = model.theory["kite"], Posterior(model)
        needs, (centre, errors) = kite.found, reference(posterior)
        limits = {
            kite.translate_param(p): tuple(b)
            for p, b in zip(posterior.names, posterior.bounds, strict=True)
        }
        further = sorted(set(needs.varied) - BASE_INPUTS)
        shear = {"w": {"wa": _PIVOT}} if {"w", "wa"} <= set(further) else {}
        limits = {name: bounds for name, bounds in limits.items() if name not in shear}
        inputs = _draws(posterior, kite, centre, np.diag((1.5 * errors) ** 2))
    box = _around(
        {
            name: inputs[name] + sum(k * inputs[n] for n, k in shear.get(name, {}).items())
            for name in further
        },
        limits,
    )
    for name, mean, width in zip(BASE_AXES, *PLANCK, strict=True):
        centre = needs.base_values.get(name, mean)
        box[name] = _clipped(name, centre - 7 * width, centre + 7 * width, {})

    def recipe_on(box: _Box) -> Recipe:
        axes = {
            name: {"range": [float(f"{v:.6g}") for v in ends], "shear": shear.get(name, {})}
            for name, ends in box.items()
        }
        return _recipe(needs, Domain(axes), folder.resolve().name)

    for number in range(1, _PILOTS + 1):
        say(f"Pilot model {number}, to find the posterior:")
        runs = 3 * len(box) + 8
        pilot = replace(
            recipe_on(box),
            first_runs=runs,
            max_runs=runs,
            held_out={"core": 2},
            trends=False,
            target={},
            epochs=1,
        )
        Training(pilot, folder / f"pilot-{number}", workers, say).run()
        chosen = {"model": str(folder / f"pilot-{number}"), "outside": "reject"}
        wanted = _posterior_box(with_theory(info, "cobaya_kite.Kite", options | chosen), limits)
        # The pilot is good enough if it holds the middle half of the box that the posterior needs.
        if all(
            box[n][0] <= (3 * low + high) / 4 and (low + 3 * high) / 4 <= box[n][1]
            for n, (low, high) in wanted.items()
        ):
            say(
                "Domain: "
                + ", ".join(
                    f"{name} {low:.5g} to {high:.5g}" for name, (low, high) in wanted.items()
                )
            )
            return recipe_on(wanted)
        box = wanted
    raise KiteError(
        f"The posterior did not settle in {_PILOTS} pilot models. Write a recipe with the domain"
        " that you want."
    )


def _recipe(needs: Needs, domain: Domain, name: str) -> Recipe:
    """The input's own CAMB settings, and only the spectra and multipoles that it needs."""
    skipped = {*OUTPUT_CHOICES, *BASE_INPUTS}
    camb = {"lmax": max(needs.lmax, 3 * LMAX_LIMITS[0]), "lSampleBoost": 1}
    camb["lens_potential_accuracy"] = max(4, round((needs.lmax - 1500) / 500))
    camb |= {
        key: value for key, value in needs.fixed.items() if key not in skipped and value is not None
    }
    if needs.gives("r"):
        camb.setdefault("Accuracy.AccurateBB", True)  # as Cobaya's camb does
    target = {"survey_chi2_median" if needs.lmax > 4000 else "chi2_median": 0.05}
    target |= {
        f"{s}_percent": limit for s, limit in (("pp", 0.05), ("bb", 0.1)) if s in needs.spectra
    }
    spectra = needs.spectra if {"tt", "te", "ee"} & set(needs.spectra) else ("tt", *needs.spectra)
    return Recipe(
        domain,
        name,
        camb,
        spectra=spectra,
        first_runs=8 * len(domain.names),
        held_out={"core": 15},
        target=target,
    )


def _draws(
    posterior: Posterior, kite: Kite, centre: np.ndarray, covariance: np.ndarray
) -> dict[str, np.ndarray]:
    """The theory's inputs, under CAMB's names, at Gaussian draws of the sampled parameters."""
    points = np.random.default_rng(0).multivariate_normal(
        centre, covariance, _DRAWS, method="cholesky"
    )
    inputs = posterior.inputs(points.clip(*posterior.bounds.T))
    return {kite.translate_param(p): inputs[p] for p in kite.input_params}


def _posterior_box(info: Mapping[str, Any], limits: _Box) -> _Box:
    with quiet_model(info) as model:
        posterior = Posterior(model)
        kite = model.theory["cobaya_kite.Kite"]
        kite.stand_in.outside.quiet = True  # the search strays from a pilot's box by design
        peak, covariance = best_fit(model, tolerance=0.05)
        inputs = _draws(posterior, kite, np.array(list(peak.values())), covariance)
        cube = kite.batch(
            {p: inputs[kite.translate_param(p)] for p in kite.input_params}
        ).cosmology.cube
        return _around(
            {a.name: a.from_cube(x) for a, x in zip(kite.model.domain.axes, cube, strict=True)},
            limits,
        )


def _around(draws: Mapping[str, np.ndarray], limits: _Box) -> _Box:
    box = {}
    for name, values in draws.items():
        # The wider side counts, since a prior's edge may cut the other short.
        low, middle, high = np.nanpercentile(values, [15.87, 50, 84.13])
        least = PLANCK[1][BASE_AXES.index(name)] / 10 if name in BASE_AXES else 0.0
        width = max(middle - low, high - middle, least)
        box[name] = _clipped(name, middle - _SIGMAS * width, middle + _SIGMAS * width, limits)
    return box


def _clipped(name: str, low: float, high: float, limits: _Box) -> tuple[float, float]:
    least, most = limits.get(name, (-np.inf, np.inf))
    return max(low, least, _LEAST.get(name, -np.inf)), min(high, most)
