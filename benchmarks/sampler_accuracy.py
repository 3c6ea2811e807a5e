"""KiteSampler's posterior against a long stock mcmc run, and its evidence against nautilus."""

import argparse

import numpy as np
from sampler_jobs import JOBS, effective_size, fast, ideal, job, stock
from sampler_peers import nautilus_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", choices=JOBS, default="TT-lite")
    parser.add_argument("--rows", type=int, default=100_000, help="mcmc's accepted steps")
    args = parser.parse_args()
    info = job(args.job)
    runs = [fast(info, ess=ess)[0] for ess in (10_000, 200_000)]
    start, options = ideal(info, runs[0].samples(to_getdist=True))
    chain, _ = stock(start, args.rows, 1, learn_every=args.rows // 3, **options)
    names = options["covmat_params"]
    sigmas = np.sqrt(np.diag(chain.cov(names)))
    print(f"{args.job}: mcmc has {effective_size(chain):,.0f} effective samples")
    for run in runs:
        ours, products = run.samples(to_getdist=True), run.products()
        shifts = (ours.mean(names) - chain.mean(names)) / sigmas
        widths = np.sqrt(np.diag(ours.cov(names))) / sigmas - 1
        print(
            f"ess {products['ess']:,.0f}: means within {np.abs(shifts).max():.3f} sigma (target "
            f"0.03), widths within {np.abs(widths).max():.1%} (2%), "
            f"ln Z = {products['logZ']:.3f} +- {products['logZstd']:.3f}"
        )
    print(f"nautilus-sampler: ln Z = {nautilus_run(info, n_live=500, n_networks=1)[2]:.3f} (0.1)")


if __name__ == "__main__":
    main()
