"""emcee and nautilus-sampler on Kite's batched posterior. Both are needed only here."""

from typing import Any

import emcee
import nautilus
import numpy as np
from cobaya import get_model
from getdist import MCSamples
from threadpoolctl import threadpool_limits
from timing import cpu

from cobaya_kite.inference.posterior import Posterior


def _rows(posterior: Posterior, points: np.ndarray) -> np.ndarray:
    # The peers, too, are spared CAMB at the corners of the prior that lie outside the domain.
    return posterior.evaluate(points, np.ones(len(points), dtype=bool))[0]


def emcee_run(info: dict[str, Any], start: MCSamples, steps: int = 1200) -> tuple[float, float]:
    """Effective samples and seconds, for walkers that start spread over the posterior.

    Differential-evolution moves mix faster here than emcee's default stretch move.
    """
    posterior = Posterior(get_model(info))
    sampler = emcee.EnsembleSampler(
        512, len(posterior.names), lambda x: _rows(posterior, x)[:, 0],
        moves=emcee.moves.DEMove(), vectorize=True,
    )  # fmt: skip
    sampler.random_state = np.random.RandomState(1).get_state()
    chosen = np.random.default_rng(1).choice(
        start.numrows, 512, replace=False, p=start.weights / start.norm
    )
    with threadpool_limits(1):
        seconds = cpu(lambda: sampler.run_mcmc(start.samples[chosen, : sampler.ndim], steps))
    return 512 * steps / sampler.get_autocorr_time(tol=0).mean(), seconds


def nautilus_run(info: dict[str, Any], **options: Any) -> tuple[float, float, float]:
    """Effective samples, seconds and ln Z."""
    posterior = Posterior(get_model(info))
    pdfs, likes = posterior.model.prior.pdf, len(posterior.model.likelihood)
    sampler = nautilus.Sampler(
        lambda cube: np.column_stack([pdf.ppf(u) for pdf, u in zip(pdfs, cube.T, strict=True)]),
        lambda points: _rows(posterior, points)[:, -likes:].sum(axis=1),
        n_dim=len(pdfs), vectorized=True, seed=1, n_batch=500, **options,
    )  # fmt: skip
    with threadpool_limits(1):
        seconds = cpu(lambda: sampler.run(n_eff=10_000, discard_exploration=True))
    return sampler.n_eff, seconds, sampler.log_z
