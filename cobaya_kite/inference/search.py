"""The search for a Cobaya posterior's peak, from the encoder's estimate or the input's ref."""

from dataclasses import dataclass

import numpy as np
from cobaya.model import Model
from tqdm import tqdm

from cobaya_kite.emulator.threads import one_thread
from cobaya_kite.errors import KiteError
from cobaya_kite.inference.peak import Peak, climb, other_peaks
from cobaya_kite.inference.posterior import Evaluate, Posterior
from cobaya_kite.inference.start import encoder_start, reference

MAX_TRIES = 1000


@dataclass(frozen=True)
class Search:
    """The sampled parameters' `names`, the `start` (d,), and the `peaks`, heaviest first."""

    names: list[str]
    start: np.ndarray
    from_encoder: bool
    peaks: list[Peak]

    @property
    def origin(self) -> str:
        """A sentence on where the search started."""
        if self.from_encoder:
            return "Started from the encoder's estimate."
        return "Started from the input's ref: the encoder has no estimate for these data."


def best_fit(model: Model, tolerance: float = 0.5) -> tuple[dict[str, float], np.ndarray]:
    """The posterior's peak by sampled parameter, and the covariance (d, d) in the same order.

    Each Newton step takes about d (d + 1) evaluations. The last is one that promises to raise
    ln p by less than `tolerance`: the default suits a slow theory.
    """
    found = search(Posterior(model), tolerance=tolerance)
    peak = found.peaks[0]
    return dict(zip(found.names, peak.point.tolist(), strict=True)), peak.covariance


def search(
    posterior: Posterior,
    evaluate: Evaluate | None = None,
    *,
    tolerance: float = 0.01,
    restarts: int = 0,
    rng: np.random.Generator | None = None,
) -> Search:
    """Climb to the peak, then from `restarts` draws of the prior to look for others."""
    evaluate = evaluate or posterior.evaluate
    rng = rng or np.random.default_rng(0)
    prior, box = posterior.model.prior, (posterior.bounds, posterior.widths)
    bar = tqdm(desc="Finding the peak", unit=" points", delay=3, leave=False, disable=None)
    spared = []

    def logp(points: np.ndarray, spare: bool = False) -> np.ndarray:
        rows, costly = evaluate(points, np.full(len(points), spare))
        spared.append(spare and costly.any())
        bar.update(len(points))
        return rows[:, 0]

    def emulated(points: np.ndarray) -> np.ndarray:
        return logp(points, spare=True)

    with bar, one_thread():
        centre, errors = reference(posterior)
        estimate = encoder_start(posterior, centre)
        guesses = [centre] if estimate is None else [estimate, centre]
        for tries in range(MAX_TRIES):
            if tries < len(guesses):
                start = guesses[tries]
            else:
                start = prior.reference(
                    MAX_TRIES, ignore_fixed=True, warn_if_no_ref=False, random_state=rng
                )
            if np.isfinite(logp(start[None])[0]):
                break
        else:
            raise KiteError(
                f"the posterior is zero at the ref and at {MAX_TRIES} draws from it; "
                "give a ref where the likelihoods are finite"
            )
        # An overshoot out of Kite's domain is not worth a CAMB run, unless the peak lies there.
        peak = Peak(start, np.diag(errors**2), -np.inf, converged=False)
        if np.isfinite(emulated(start[None])[0]):
            peak = climb(emulated, start, peak.covariance, *box, tolerance)
        if any(spared) and not peak.converged:
            peak = climb(logp, peak.point, peak.covariance, *box, tolerance)
        posterior.check_batches(peak.point)
        starts = prior.sample(restarts, ignore_external=True, random_state=rng)
        peaks = other_peaks(emulated, peak, starts, *box)
    return Search(posterior.names, start, start is estimate, peaks)
