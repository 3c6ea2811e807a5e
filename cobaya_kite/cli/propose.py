"""`kite propose INPUT`: a Cobaya input that starts at the posterior, with its covmat."""

import argparse
import contextlib
import json
import logging
import math
import sys

_FIGURES = ("point", "errors", "minuslogpost", "start", "from_encoder", "notes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: kite propose run.yaml && cobaya-run run_proposed.yaml"
    parser.add_argument("input", metavar="INPUT", help="a Cobaya input, which is left untouched")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="the new input (default: INPUT_proposed.yaml)"
    )
    parser.add_argument("-f", "--force", action="store_true", help="replace an earlier proposal")
    parser.add_argument("-p", "--packages-path", metavar="DIR", help="Cobaya's packages folder")
    parser.add_argument(
        "--exact", action="store_true", help="search with camb itself, not with Kite in its place"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> None:
    from cobaya_kite.inference.propose import propose

    # Cobaya logs an error as well as raising it, and the command prints it once.
    warnings = logging.StreamHandler(sys.stderr)
    warnings.addFilter(lambda record: record.levelno < logging.ERROR)
    logging.basicConfig(handlers=[warnings], format="%(message)s")
    with contextlib.redirect_stdout(sys.stderr):
        options = {key: getattr(args, key) for key in ("force", "exact", "packages_path")}
        result = propose(args.input, args.output, **options)
    if args.json:
        figures = {key: getattr(result, key) for key in _FIGURES}
        figures |= {"covariance": result.covariance.tolist(), "files": list(map(str, result.files))}
        print(json.dumps(figures, indent=2))
        return
    width = max(map(len, result.point))
    for name, value in result.point.items():
        print(f"{name:<{width}}  {with_error(value, result.errors[name])}")
    print("", *result.notes, f"Wrote {result.files[0]} and {result.files[1]}.", sep="\n")


def with_error(value: float, error: float) -> str:
    """`value +- error`, both to the error's second significant digit."""
    power = math.floor(math.log10(max(abs(value), error)))
    if power < -4:
        return f"({with_error(value / 10**power, error / 10**power)})e{power}"
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{places}f} +- {error:.{places}f}"
