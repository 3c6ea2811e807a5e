"""`kite verify`."""

import argparse
import json
from dataclasses import asdict

from cobaya_kite.cli.console import cobaya_on_stderr


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 unless every shift is known to be within the tolerance."
    add = parser.add_argument
    add("root", metavar="CHAIN_ROOT", help="a run's `output`")
    add(
        "-n",
        "--points",
        type=int,
        metavar="N",
        help="CAMB runs (default: 12 + 2 a sampled parameter)",
    )
    add("--tolerance", type=float, default=0.1, metavar="SIGMA", help="(default: %(default)s)")
    add(
        "--own-accuracy",
        action="store_true",
        help="also compare with CAMB at the input's own accuracy",
    )
    add(
        "--burn-in",
        type=float,
        metavar="FRACTION",
        help="(default: 0.3 of an mcmc chain, none of others)",
    )
    add("--seed", type=int, default=0, help="of the choice of points")
    add(
        "--workers",
        type=int,
        metavar="N",
        help="most CAMB processes (default: cores, if memory allows)",
    )
    add("-p", "--packages-path", metavar="FOLDER", help="where Cobaya keeps likelihood data")
    add("--json", action="store_true", help="print the figures as JSON")


def run(args: argparse.Namespace) -> int:
    from cobaya_kite.inference.verify import verify

    options = ("tolerance", "own_accuracy", "burn_in", "seed", "workers", "packages_path")
    with cobaya_on_stderr():
        result = verify(args.root, args.points, **{name: getattr(args, name) for name in options})
    if args.json:
        print(json.dumps(asdict(result) | {"passed": result.passed}, indent=1))
        return int(not result.passed)
    for title, found in (
        ("the model's", result.emulator),
        ("the input's own", result.own_accuracy),
    ):
        if found:
            print(f"Against CAMB at {title} accuracy, on {result.points} points:")
            print(
                f"  delta chi2: mean {found.mean_delta_chi2:+.3f}, spread"
                f" {found.std_delta_chi2:.3f}"
            )
            width = max(map(len, found.shifts))
            for name, (shift, error) in found.shifts.items():
                print(f"  {name:<{width}}  {shift:+.4f} +- {error:.4f} sigma")
    largest = (
        f"the largest shift is {result.emulator.largest:.3g} sigma (tolerance {result.tolerance:g})"
    )
    if result.passed:
        print(f"Passed: {largest}.")
    elif result.emulator.largest > result.tolerance:
        print(f"FAILED: {largest}. Use camb, or a model from `kite train`.")
    else:
        print(f"NOT SHOWN: {largest}, but the errors are too large. Ask for more --points.")
    return int(not result.passed)
