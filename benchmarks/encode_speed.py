"""CPU time of the Planck lite likelihood and of `encode`, each beside a baseline.

Run it on one thread. The likelihood's baseline, Cobaya's own plik-lite, needs COBAYA_PACKAGES_PATH.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable

import numpy as np
from cobaya import get_model
from scipy.optimize import least_squares
from timing import Case

import cobaya_kite
from cobaya_kite.inference.encode import estimate_from_likelihoods
from cobaya_kite.planck_lite import PlanckLite

POINT = {"ombh2": 0.0224, "omch2": 0.12, "H0": 67.4, "ns": 0.965, "tau": 0.054, "As": 2.1e-9}
PRIORS = {"tau": (0.0544, 0.0073)}


def seconds(function: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(function, timer=time.process_time, number=number, repeat=4)) / number


def command_seconds(*arguments: str) -> float:
    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def run() -> None:
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)

    return min(timeit.repeat(run, timer=children, number=1, repeat=3))


def likelihood_cases(model: cobaya_kite.Model, spectra: str) -> list[Case]:
    """One evaluation in Cobaya, with Kite as the theory of both likelihoods."""
    names = [f"cobaya_kite.planck_lite.{spectra}", f"planck_2018_highl_plik.{spectra}_lite_native"]
    info = {"theory": {"cobaya_kite.Kite": None}, "likelihood": dict.fromkeys(names)}
    job = get_model(info | {"params": POINT, "debug": 40})
    job.loglikes({"A_planck": 1.0})
    ours, theirs = (job.likelihood[name] for name in names)
    dl = model.spectra(["tt", "te", "ee"], **POINT)
    return [
        (
            f"{spectra}-lite logp",
            seconds(lambda: ours.logp(A_planck=1.0), 2000),
            "Cobaya's plik-lite",
            seconds(lambda: theirs.logp(A_planck=1.0), 50),
        ),
        (
            f"{spectra}-lite chi2 of given spectra",
            seconds(lambda: ours.planck.chi2(dl), 200),
            "Cobaya's plik-lite",
            seconds(lambda: theirs.get_chi_squared(0, dl["tt"], dl["te"], dl["ee"]), 50),
        ),
    ]


def encoder_cases(model: cobaya_kite.Model, spectra: str) -> list[Case]:
    planck = PlanckLite(spectra)

    def residuals(x: np.ndarray) -> np.ndarray:
        difference = planck.bin(model.spectra_at(x, planck.names)) - planck.band_powers
        mean, sigma = PRIORS["tau"]
        return np.r_[planck.whitening @ difference, (model.parameters_at(x)["tau"] - mean) / sigma]

    # Away from zero, since the difference step is relative.
    start = np.full(len(model.parameters), 0.3)
    baseline = seconds(lambda: least_squares(residuals, start, bounds=(-1, 1), diff_step=1e-2))
    whole = seconds(lambda: cobaya_kite.encode(planck, priors=PRIORS, model=model))
    bare = seconds(lambda: estimate_from_likelihoods(model, [planck], PRIORS))
    return [
        (f"encode, {spectra}-lite", whole, "least_squares on the decoder", baseline),
        (f"bare encoder, {spectra}-lite", bare, "least_squares on the decoder", baseline),
    ]


def file_cases(model: cobaya_kite.Model) -> list[Case]:
    dl = model.spectra(["tt", "te", "ee"], **POINT)
    table = np.column_stack([np.arange(model.lmax + 1), *dl.values()])
    with tempfile.TemporaryDirectory() as folder:
        few, many = f"{folder}/few.txt", f"{folder}/many.txt"
        np.savetxt(few, table[2::10], header="l TT TE EE")
        np.savetxt(many, table[2:], header="l TT TE EE")
        return [
            (
                f"encode, a file of {table[2:, 1:].size} values",
                seconds(lambda: cobaya_kite.encode(many, model=model)),
                "a tenth of them",
                seconds(lambda: cobaya_kite.encode(few, model=model)),
            ),
            (
                "kite encode, the whole command on that file",
                command_seconds("-m", "cobaya_kite", "encode", many),
                "import cobaya.run",
                command_seconds("-c", "import cobaya.run"),
            ),
        ]


def cases() -> list[Case]:
    model = cobaya_kite.load_model("lcdm")
    found = []
    for spectra in ("TT", "TTTEEE"):
        found += likelihood_cases(model, spectra) if os.environ.get("COBAYA_PACKAGES_PATH") else []
        found += encoder_cases(model, spectra)
    return found + file_cases(model)


if __name__ == "__main__":
    for case, ours, baseline, theirs in cases():
        print(
            f"{case}: {1e3 * ours:.3g} ms; {baseline}: {1e3 * theirs:.3g} ms ({theirs / ours:.2g}x)"
        )
