"""`kite report`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a shipped model's name, or a model folder")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help=".png, .pdf or .svg (default: <name>_report.png)"
    )


def run(args: argparse.Namespace) -> None:
    from cobaya_kite.plots.report import write_report

    print(f"Wrote {write_report(args.model, args.output)}.")
