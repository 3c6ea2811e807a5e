"""`kite-ga` against pyoperon, and against itself on a tenth of the data, in CPU seconds."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from ga_mocks import SHIPPED, mock
from ga_peer import run_kite, run_operon

GENERATIONS = 1000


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


def cases() -> list[tuple[str, float, str, float]]:
    ours = run_kite(SHIPPED.z, SHIPPED.T, SHIPPED.errors, GENERATIONS)[1]
    peer = run_operon(SHIPPED.z, SHIPPED.T, GENERATIONS)[1]
    found = [("kite_ga, one search of 2000 x 1000", ours, "pyoperon", peer)]
    with tempfile.TemporaryDirectory() as folder:
        fit = ["-m", "kite_ga", "fit", "-o", f"{folder}/tz", "--force", "--quiet"]
        path, times = Path(folder, "table.csv"), []
        for copies in (10, 100):
            table = mock("beta = 0.05", np.random.default_rng(copies), copies=copies)
            np.savetxt(
                path, np.c_[table.z, table.T, table.errors], delimiter=",", header="z,T,sigma"
            )
            times.append(command(*fit, str(path), "--searches", "1", "--plots", "none")[1])
        wall, cpu, _ = command(*fit)
    return [
        *found,
        ("kite-ga, one search on 3,700 points", times[1], "10 x 370 points", 10 * times[0]),
        ("kite-ga fit, all defaults, wall clock", wall, "its CPU time", cpu),
    ]
