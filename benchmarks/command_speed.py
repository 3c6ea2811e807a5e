"""Whole commands, from a cold start, in wall-clock seconds."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import Case, command

from cobaya_kite.cli import COMMANDS
from cobaya_kite.files import shipped
from cobaya_kite.inputs import read_input

MAIN = shipped("examples") / "kite_tt_lite.yaml"
SEEDS = 5


def main_job(folder: str) -> Case:
    """Against the same sampler and priors on a Gaussian of the posterior's mean and covariance."""

    def seconds(info: dict, name: str) -> float:
        times = []
        for seed in range(SEEDS):
            info["sampler"]["mcmc"]["seed"] = seed
            Path(folder, "in.yaml").write_text(json.dumps(info | {"output": name}))
            times.append(command("-m", "cobaya", "run", "-f", "in.yaml", rounds=1, folder=folder))
        return float(np.mean(times))

    ours = seconds(read_input(MAIN), "main")
    info = read_input(MAIN)
    names = [name for name, entry in info["params"].items() if "prior" in entry]
    chain = np.loadtxt(Path(folder, "main.1.txt"))[2000:]
    points, weights = chain[:, 2 : 2 + len(names)], chain[:, 0]
    precision = np.linalg.inv(np.cov(points.T, aweights=weights))
    gaussian = {
        "mean": np.average(points, 0, weights).tolist(),
        "cov": np.linalg.inv(precision).tolist(),
        "input_params": names,
    }
    params = {
        name: {k: v for k, v in info["params"][name].items() if k != "drop"} for name in names
    }
    baseline = {"likelihood": {"gaussian": gaussian}, "params": params, "sampler": info["sampler"]}
    return (
        "cobaya-run kite_tt_lite.yaml",
        ours,
        "the same on a Gaussian",
        seconds(baseline, "gaussian"),
    )


def crowded() -> list[Case]:
    """As many processes as cores, with the default environment and with one BLAS thread."""
    batches = (
        "import cobaya_kite\nfor _ in range(300):"
        " cobaya_kite.pars2ps([[0.022, 0.12, 67, 0.96, 0.05, 2.1e-9]] * 1024)"
    )
    info = read_input(MAIN) | {"output": None}
    info["likelihood"] = {"cobaya_kite.planck_lite.TTTEEE": None}
    info["sampler"]["mcmc"] |= {"seed": 0, "max_samples": 4000, "Rminus1_stop": 0}
    found = []
    for name, code in (
        ("pars2ps batches", batches),
        ("mcmc chains", f"import cobaya; cobaya.run({info!r})"),
    ):
        times = []
        for threads in ({}, {"OPENBLAS_NUM_THREADS": "1"}):
            start = time.perf_counter()
            jobs = [
                subprocess.Popen(
                    [sys.executable, "-c", code],
                    env=os.environ | threads,
                    stdout=subprocess.DEVNULL,
                )
                for _ in range(os.cpu_count() or 1)
            ]
            assert not any([job.wait() for job in jobs])
            times.append(time.perf_counter() - start)
        found.append(
            (f"{name} on every core at once", times[0], "with one BLAS thread set", times[1])
        )
    return found


def cases() -> list[Case]:
    numpy, cobaya = (
        ("import numpy", command("-c", "import numpy", rounds=5)),
        ("import cobaya.run", command("-c", "import cobaya.run")),
    )
    first = "import cobaya_kite; cobaya_kite.pars2ps([0.022, 0.12, 67, 0.96, 0.05, 2.1e-9])"
    slowest = max(command("-m", "cobaya_kite", name, "--help", rounds=1) for name in COMMANDS)
    with tempfile.TemporaryDirectory() as folder:
        return [
            main_job(folder),
            *crowded(),
            ("import and the first spectrum", command("-c", first), *cobaya),
            ("kite --help", command("-m", "cobaya_kite", "--help"), *numpy),
            ("kite COMMAND --help, the slowest", slowest, *numpy),
            ("kite-ga --help", command("-m", "kite_ga", "--help"), *numpy),
            ("kite models", command("-m", "cobaya_kite", "models"), *cobaya),
            (
                "kite propose",
                command("-m", "cobaya_kite", "propose", str(MAIN), "-o", "p.yaml", rounds=1),
                *cobaya,
            ),
            (
                "kite plot",
                command("-m", "cobaya_kite", "plot", "main", rounds=1, folder=folder),
                *cobaya,
            ),
            ("kite report lcdm", command("-m", "cobaya_kite", "report", "lcdm", rounds=1), *cobaya),
        ]
