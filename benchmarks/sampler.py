"""KiteSampler's speed against stock mcmc, emcee and nautilus-sampler, in CPU seconds.

Start-up and the search for the peak are left out, and so is the baselines' burn-in: mcmc starts
at the posterior's mean with its exact covariance. Nautilus has no such start. Against mcmc,
KiteSampler's time includes writing its files. The case with lensing and DESI needs
COBAYA_PACKAGES_PATH.
"""

import os
import resource
import subprocess
import sys
import tempfile

from cobaya.output import get_output
from sampler_jobs import JOBS, effective_size, fast, ideal, job, stock
from sampler_peers import emcee_run, nautilus_run
from timing import Case

from cobaya_kite.files import shipped


def against_mcmc(name: str) -> Case:
    info, slow = job(name), "DESI" in name
    with tempfile.TemporaryDirectory() as folder:
        sampler, seconds = fast(info, get_output(f"{folder}/run"), ess=4000 if slow else 10_000)
    posterior = sampler.samples(to_getdist=True)
    start, options = ideal(info, posterior)
    chain, baseline = stock(start, 2500 if slow else 6000, 1, learn_proposal=False, **options)
    ours = seconds / effective_size(posterior)
    return f"KiteSampler, {name}, a sample", ours, "mcmc", baseline / effective_size(chain)


def against_peers() -> list[Case]:
    info = job()
    sampler, seconds = fast(info)
    posterior = sampler.samples(to_getdist=True)
    peers = {
        "emcee": emcee_run(info, posterior),
        "nautilus-sampler": nautilus_run(info, n_live=250, n_networks=1)[:2],
    }
    case, ours = "KiteSampler, TT-lite, a sample, no files", seconds / effective_size(posterior)
    return [(case, ours, name, spent / size) for name, (size, spent) in peers.items()]


def scaling() -> Case:
    small, large = (fast(job(), ess=ess)[1] for ess in (20_000, 200_000))
    return "KiteSampler, 200,000 samples", large, "10 runs of 20,000", 10 * small


def whole_command() -> Case:
    def seconds(*arguments: str) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    ours = seconds("-m", "cobaya", "run", str(shipped("examples") / "kite_tt_lite_fast.yaml"))
    baseline = seconds("-c", "import cobaya.run")
    return "cobaya-run kite_tt_lite_fast.yaml", ours, "import cobaya.run", baseline


def cases() -> list[Case]:
    """Each case's name and seconds, and its baseline's. Samplers' are per effective sample."""
    names = [name for name in JOBS if "DESI" not in name or os.getenv("COBAYA_PACKAGES_PATH")]
    return [*map(against_mcmc, names), *against_peers(), scaling(), whole_command()]


if __name__ == "__main__":
    for name, ours, other, theirs in cases():
        print(f"{name:<52}{ours:10.3g} s   {other:<18}{theirs:10.3g} s   ratio {theirs / ours:.3g}")
