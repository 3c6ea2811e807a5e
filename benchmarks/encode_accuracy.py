"""How often `encode`'s 68% intervals hold the truth, and how near its bare encoder comes.

Usage: python benchmarks/encode_accuracy.py [number of simulations, default 500]
"""

import sys

import numpy as np

import cobaya_kite
from cobaya_kite.planck_lite import PlanckLite

TAU_PRIOR = (0.0544, 0.0073)
TRUTHS = {
    "ombh2": (0.020, 0.025),
    "omch2": (0.10, 0.14),
    "cosmomc_theta": (0.0102, 0.0106),
    "ns": (0.92, 1.01),
    "tau": (0.04, 0.09),
    "As": (1.9e-9, 2.3e-9),
}


def coverage(model: cobaya_kite.Model, spectra: str, count: int) -> None:
    """Random cosmologies, in plik-lite's bins and with its noise, and a scattered tau prior."""
    rng = np.random.default_rng(2018)
    planck = PlanckLite(spectra)
    truth = {name: rng.uniform(*limits, count) for name, limits in TRUTHS.items()}
    noise = rng.multivariate_normal(np.zeros(len(planck.first)), planck.covariance, count)
    observed = planck.bin(model.spectra(planck.names, **truth)) + noise
    measured_tau = rng.normal(truth["tau"], TAU_PRIOR[1])
    truth |= model.derived(["H0"], **truth)
    bins = [np.arange(a, b + 1) for a, b in zip(planck.first, planck.last, strict=True)]
    ell = np.array([np.average(each, weights=each * (each + 1)) for each in bins])
    rows = {name: planck.spectrum == name for name in planck.names}
    pulls, bare = [], []
    for i in range(count):
        estimate = cobaya_kite.encode(
            [{"l": ell[its], f"Cl_{name}": observed[i, its]} for name, its in rows.items()],
            covariance=planck.covariance,
            priors={"tau": (measured_tau[i], TAU_PRIOR[1])},
            model=model,
        )
        best, errors = estimate.parameters, estimate.errors
        pulls.append([(best[name] - truth[name][i]) / errors[name] for name in model.parameters])
        bare.append(encoder_offset(estimate))
    covered = np.mean(np.abs(pulls) < 1, axis=0)
    shares = ", ".join(f"{n} {c:.1%}" for n, c in zip(model.parameters, covered, strict=True))
    print(f"{spectra}, {count} simulations; 68% intervals hold the truth: {shares}")
    print(f"  bare encoder to best fit: median {np.median(bare):.2f}, most {max(bare):.2f} sigma")


def encoder_offset(estimate) -> float:
    """The bare encoder's distance from the best fit, in the worst parameter's sigmas."""
    best, errors = estimate.parameters, estimate.errors
    return max(abs(estimate.encoder[name] - best[name]) / errors[name] for name in best)


def main() -> None:
    model = cobaya_kite.load_model("lcdm")
    for spectra in ("TT", "TTTEEE"):
        estimate = cobaya_kite.encode(PlanckLite(spectra), priors={"tau": TAU_PRIOR}, model=model)
        fit = estimate.fit
        layers = (np.abs(fit.layers - fit.x) / np.sqrt(np.diag(fit.covariance))).max(axis=1)
        print(
            f"Planck {spectra}-lite; bare encoder to best fit: {encoder_offset(estimate):.2f} "
            f"sigma (latent variables, layer by layer: {', '.join(f'{s:.2f}' for s in layers)})"
        )
        coverage(model, spectra, int(sys.argv[1]) if sys.argv[1:] else 500)


if __name__ == "__main__":
    main()
