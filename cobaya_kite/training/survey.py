"""What a Cobaya input needs of a model, and where its posterior lies."""

from pathlib import Path
from typing import Any

import numpy as np
from cobaya import mpi
from cobaya.sampler import get_sampler

from cobaya_kite.emulator.domain import Domain
from cobaya_kite.inference.posterior import Posterior
from cobaya_kite.inference.search import best_fit
from cobaya_kite.inference.set_up import quiet_model
from cobaya_kite.inference.start import reference
from cobaya_kite.inputs import theory_options, with_theory
from cobaya_kite.theory import Kite
from cobaya_kite.theory.needs import BASE_INPUTS, Needs
from cobaya_kite.training.boxes import Box, around, around_planck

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
_PIVOT = 0.345  # data fix w + 0.345 wa far better than w
_NOT_KEPT = ("model", "outside", "max_error_chi2", "input_params", "output_params")


class Questioner(Kite):
    """Notes what the input needs, and stops short of choosing a model."""

    def initialize_with_provider(self, provider: Any) -> None:
        self.found = self.needs(provider.model)


class Survey:
    """`limits` are the priors' bounds. `first_box` lies about Planck and the input's `ref`s."""

    def __init__(self, info: dict[str, Any]) -> None:
        self._info = info
        self._options = {k: v for k, v in theory_options(info).items() if k not in _NOT_KEPT}
        asking = with_theory(info, "kite", self._options | {"external": Questioner})
        with quiet_model(asking) as model:
            kite, posterior = model.theory["kite"], Posterior(model)
            centre, errors = reference(posterior)
            steps = 1.5 * errors * np.random.default_rng(0).standard_normal((_DRAWS, len(centre)))
            inputs = posterior.inputs((centre + steps).clip(*posterior.bounds.T))
        self.needs: Needs = kite.found
        further = sorted(set(self.needs.varied) - BASE_INPUTS)
        self._shear = {"w": {"wa": _PIVOT}} if {"w", "wa"} <= set(further) else {}
        bounds = zip(map(kite.translate_param, posterior.names), posterior.bounds, strict=True)
        self.limits: Box = {name: tuple(ends) for name, ends in bounds if name not in self._shear}
        inputs = {kite.translate_param(name): inputs[name] for name in kite.input_params}
        draws = {
            name: inputs[name] + sum(k * inputs[n] for n, k in self._shear.get(name, {}).items())
            for name in further
        }
        self.first_box = around(draws, self.limits) | around_planck(self.needs.base_values)

    def domain(self, box: Box) -> Domain:
        return Domain({
            name: {"range": [float(f"{v:.6g}") for v in ends], "shear": self._shear.get(name, {})}
            for name, ends in box.items()
        })  # fmt: skip

    def posterior_box(self, pilot: Path) -> Box:
        """By a short chain, which unlike a search for the peak is not misled by `pilot`'s walls."""
        rough = {"model": str(pilot), "outside": "reject", "max_error_chi2": np.inf}
        info = with_theory(self._info, "cobaya_kite.Kite", self._options | rough)
        with quiet_model(info) as model:
            posterior, kite = Posterior(model), model.theory["cobaya_kite.Kite"]
            kite.stand_in.outside.quiet = True
            errors = reference(posterior)[1]
            model.prior.set_reference(best_fit(model)[0])
            covmat = {"covmat": np.diag(errors**2), "covmat_params": posterior.names}
            sampler = get_sampler({"mcmc": _CHAIN | covmat}, model)
            sampler.run()
            chain = sampler.samples(skip_samples=0.4).data
            points = chain[posterior.names].to_numpy().repeat(chain["weight"].astype(int), axis=0)
            cube = kite.batch(posterior.inputs(points)).cosmology.cube
        draws = {a.name: a.from_cube(x) for a, x in zip(kite.model.domain.axes, cube, strict=True)}
        return mpi.share(around(draws, self.limits))
