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
from cobaya.sampler import get_sampler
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
_CHAIN = {
    "seed": 0,
    "measure_speeds": False,
    "learn_proposal_Rminus1_max": 1e4,
    "learn_proposal_Rminus1_max_early": 1e4,
    "Rminus1_stop": 0.05,
    "max_samples": 30_000,
    "max_tries": np.inf,
}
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
        steps = 1.5 * errors * np.random.default_rng(0).standard_normal((_DRAWS, len(centre)))
        inputs = _inputs(posterior, kite, (centre + steps).clip(*posterior.bounds.T))
        inputs = {kite.translate_param(name): values for name, values in inputs.items()}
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
        short = [
            name
            for name, (low, high) in wanted.items()
            if (3 * low + high) / 4 < box[name][0] or box[name][1] < (low + 3 * high) / 4
        ]
        if not short:
            ranges = (f"{name} {low:.5g} to {high:.5g}" for name, (low, high) in wanted.items())
            say(f"Domain: {', '.join(ranges)}")
            return recipe_on(wanted)
        # A posterior that the box cut off looks narrower than it is, so a box only ever grows.
        for name in short:
            middle, width = sum(wanted[name]) / 2, max(np.ptp(box[name]), np.ptp(wanted[name]))
            box[name] = _clipped(name, middle - width, middle + width, limits)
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


def _inputs(posterior: Posterior, kite: Kite, points: np.ndarray) -> dict[str, np.ndarray]:
    """The theory's inputs at points (n, d) of the sampled parameters."""
    inputs = posterior.inputs(points)
    return {name: inputs[name] for name in kite.input_params}


def _posterior_box(info: Mapping[str, Any], limits: _Box) -> _Box:
    """By a short chain, which unlike a search for the peak is not misled by the pilot's walls."""
    with quiet_model(info) as model:
        posterior, kite = Posterior(model), model.theory["cobaya_kite.Kite"]
        kite.stand_in.outside.quiet = True
        _, errors = reference(posterior)
        model.prior.set_reference(best_fit(model)[0])
        covmat = {"covmat": np.diag(errors**2), "covmat_params": posterior.names}
        sampler = get_sampler({"mcmc": _CHAIN | covmat}, model)
        sampler.run()
        chain = sampler.samples(skip_samples=0.4).data
        points = np.repeat(chain[posterior.names].to_numpy(), chain["weight"].astype(int), axis=0)
        cube = kite.batch(_inputs(posterior, kite, points)).cosmology.cube
        draws = {a.name: a.from_cube(x) for a, x in zip(kite.model.domain.axes, cube, strict=True)}
    return mpi.share(_around(draws, limits))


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
