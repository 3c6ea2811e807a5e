"""What `kite-ga fit` does, in order."""

import os
from argparse import Namespace

from . import report
from .analysis import reconstruct
from .errors import InputError
from .output import Output
from .settings import Settings
from .tables import Table, read_table, shipped_table


def run_fit(args: Namespace, settings: Settings) -> None:
    table = _table(args)
    redshifts = report.chosen_redshifts(args.redshifts, float(table.z.max()))
    output = Output(args.output)
    with output.claimed(args.force, [path for path in (args.data, args.covariance) if path]):
        result = reconstruct(
            table,
            settings,
            errors=args.errors,
            epsilon=args.epsilon,
            free_t0=args.free_t0,
            paper_curve=args.paper_curve,
            jobs=args.jobs or _cores(),
            progress=not args.quiet,
            checkpoints=output.work,
        )
        summary = report.summarise(result, redshifts)
        report.write_summary(summary, output.draft)
        report.write_chain(result, redshifts, output.draft)
        report.write_curves(result, output.draft)
        if args.plots != "none":
            from .plots import write_plots

            write_plots(result, redshifts, output.draft, args.plots)
        output.publish()
    if not args.quiet:
        print(f"{report.describe(summary)}\nResults are at {output.root}.*")


def _table(args: Namespace) -> Table:
    if args.data is None:
        if args.covariance or args.add_to_shipped:
            raise InputError("--covariance and --add-to-shipped describe a table: name it as DATA")
        return shipped_table()
    table = read_table(args.data, args.covariance)
    return shipped_table() + table if args.add_to_shipped else table


def _cores() -> int:
    # A batch system grants fewer cores than the machine has.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
