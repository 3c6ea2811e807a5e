"""Speed and memory of `kite-ga`, each beside its baseline in the same run.

python benchmarks/ga_speed.py [--quick]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from ga_mocks import SHIPPED, mock
from ga_peer import run_kite, run_operon


def command(*arguments: str) -> np.ndarray:
    """Wall seconds, CPU seconds with the workers', and the largest process in MB, of `python`."""
    # A child's peak counts the memory of its parent, so a bare interpreter starts the command.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024)"
    )
    line = [sys.executable, "-c", launcher, sys.executable, *arguments]
    return np.array(subprocess.check_output(line).split(), float)


def row(case: str, seconds: float, baseline: str, reference: float) -> None:
    print(
        f"{case:34}{seconds:7.3f} s   {baseline:14}{reference:7.3f} s   "
        f"ratio {seconds / reference:.2f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="100 generations in place of 1000")
    generations = 100 if parser.parse_args().quick else 1000
    print(f"CPU seconds unless marked; {generations} generations; {os.cpu_count()} cores")

    starts = [(command("-m", "kite_ga", "--help"), command("-c", "import numpy")) for _ in range(9)]
    ours, numpy = np.min(starts, axis=0)
    row("kite-ga --help (wall, best of 9)", ours[0], "import numpy", numpy[0])

    seconds = run_kite(SHIPPED.z, SHIPPED.T, SHIPPED.errors, generations)[1]
    if find_spec("pyoperon"):
        peer = run_operon(SHIPPED.z, SHIPPED.T, generations)[1]
        row("one search of 2000, 37 points", seconds, "pyoperon", peer)
    else:
        print(f"one search of 2000, 37 points: {seconds:.3f} s; install pyoperon for the baseline")

    with tempfile.TemporaryDirectory() as folder:
        fit = ["-m", "kite_ga", "fit", "-o", f"{folder}/tz", "--force", "--quiet"]
        fit += ["--generations", str(generations)]
        path, before = Path(folder, "table.csv"), None
        for copies in (1, 10, 100):
            table = mock("beta = 0.05", np.random.default_rng(copies), copies=copies)
            rows = np.c_[table.z, table.T, table.errors]
            np.savetxt(path, rows, delimiter=",", header="z,T,sigma")
            _, cpu, memory = command(*fit, str(path), "--searches", "1", "--plots", "none")
            if before:
                row(f"one search, {len(rows)} points, {memory:.0f} MB", cpu, "a tenth", before)
            before = cpu
        wall, cpu, memory = command(*fit)
        print(f"kite-ga fit: {wall:.1f} s wall, {cpu:.1f} s CPU, largest process {memory:.0f} MB")


if __name__ == "__main__":
    main()
