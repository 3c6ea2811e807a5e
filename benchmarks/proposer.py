"""The proposer on Planck TT-lite: its point, its errors, its time and what mcmc gains from it."""

import tempfile
from typing import Any

import numpy as np
from cobaya import get_model
from cobaya.sampler import get_sampler
from sampler_jobs import effective_size, fast, ideal, job, stock
from scipy.optimize import minimize
from timing import Case, allocated, cpu

from cobaya_kite import propose
from cobaya_kite.inputs import read_input, with_theory

ROWS, SEEDS = 4000, 4


def cases() -> list[Case]:
    """The proposer against Cobaya's minimizer, which gives no covariance. Both set up the model."""
    info = job()
    no_camb = with_theory(info, "kite", {"outside": "reject"})
    ours = cpu(lambda: propose(info))
    theirs = cpu(lambda: get_sampler({"minimize": {"seed": 1}}, get_model(no_camb)).run())
    return [
        Case(
            "propose, TT-lite", ours, "Cobaya's minimize", theirs, allocated(lambda: propose(info))
        )
    ]


def stock_figures(info: dict[str, Any], best: float, **options: Any) -> tuple[float, float]:
    """Effective samples per 1000 steps, and steps of burn-in, averaged over SEEDS chains.

    Burn-in lasts until chi2 is first within 18.5 of the best, as 99% of the posterior is.
    """
    figures = []
    for seed in range(SEEDS):
        chain = stock(info, ROWS, seed, **options)[0]
        steps, first = chain.norm, int(np.argmax(2 * (chain.loglikes - best) < 18.5))
        burn_in = chain.weights[:first].sum()
        chain.filter(np.arange(chain.numrows) >= first)
        figures.append((1000 * effective_size(chain) / steps, burn_in))
    return tuple(np.mean(figures, axis=0))


def main() -> None:
    info = job()
    chain = fast(info, ess=100_000)[0].samples(to_getdist=True)
    with tempfile.TemporaryDirectory() as folder:
        result = propose(info | {"sampler": {"mcmc": None}}, f"{folder}/new.yaml")
        names, point = list(result.point), np.array(list(result.point.values()))
        sigmas = np.sqrt(np.diag(chain.cov(names)))
        model = get_model(with_theory(info, "kite", {"outside": "reject"}))
        axes = np.linalg.cholesky(chain.cov(names))
        mean = chain.mean(names)
        best = minimize(lambda z: -model.logpost(mean + axes @ z), 0 * mean, method="Powell").fun
        print(f"delta chi2 from Powell's best fit: {-2 * (model.logpost(point) + best):.4f} (0.1)")
        errors = np.array(list(result.errors.values())) / sigmas - 1
        print(f"errors against the chain's: within {np.abs(errors).max():.1%} (10%)")
        pulls = (np.array(list(result.start.values())) - point) / sigmas
        print(f"encoder (used: {result.from_encoder}): within {np.abs(pulls).max():.2f} sigma (1)")

        new = read_input(result.files[0])
        exact, options = ideal(info, chain)
        bare = {
            n: {k: v for k, v in exact["params"][n].items() if k in ("prior", "drop")}
            for n in names
        }
        poor = {
            n: bare[n] | {"ref": float(x)} for n, x in zip(names, mean + 2 * sigmas, strict=True)
        }
        figures = {
            "exact mean and covariance": stock_figures(exact, best, **options),
            "proposed file": stock_figures(
                info | {"params": new["params"]}, best, **new["sampler"]["mcmc"]
            ),
            "ref 2 sigma high, no covmat": stock_figures(
                info | {"params": info["params"] | poor}, best
            ),
        }
    unit = figures["exact mean and covariance"][0]
    for name, (rate, burn_in) in figures.items():
        print(
            f"mcmc from {name}: {rate:.1f} effective samples per 1000 steps "
            f"({rate / unit:.0%}), burn-in {burn_in:.0f} steps"
        )


if __name__ == "__main__":
    main()
