"""`kite plot ROOT [ROOT ...]`: a triangle plot of chains, with their constraints."""

import argparse
import json
import logging

from cobaya_kite.cli.console import with_error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: kite plot chains/kite chains/camb --params H0 ns -o compare.pdf"
    parser.add_argument("roots", nargs="+", metavar="ROOT", help="a run's `output`")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="the image (default: <first ROOT>_triangle.png)"
    )
    parser.add_argument(
        "--params", nargs="+", metavar="NAME", help="(default: the sampled ones that all share)"
    )
    parser.add_argument(
        "--burn-in",
        type=float,
        metavar="FRACTION",
        help="the part of each chain to drop (default: 0.3 of an mcmc chain, none of others)",
    )
    parser.add_argument("--json", action="store_true", help="print the constraints as JSON")


def run(args: argparse.Namespace) -> None:
    import matplotlib

    matplotlib.use("Agg")
    from cobaya_kite.plots.triangle import plot_triangle

    # GetDist says this of any chain with a few large weights, which is no fault.
    logging.getLogger().addFilter(lambda record: "outlier fraction" not in str(record.msg))
    params = " ".join(args.params or []).replace(",", " ").split()
    path, constraints = plot_triangle(args.roots, args.output, params, args.burn_in)
    if args.json:
        print(json.dumps({"plot": str(path), "constraints": constraints}, indent=2))
        return
    for root, table in constraints.items():
        print(root)
        width = max(map(len, table))
        for name, row in table.items():
            print(f"  {name:<{width}}  {with_error(row['mean'], row['sigma'])}")
    print(f"Wrote {path}.")
