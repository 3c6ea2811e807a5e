"""Whether BLAS threads slow KiteSampler under MPI. Needs mpirun and mpi4py."""

import os
import subprocess
import sys

from sampler_jobs import fast, job

LIMITS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def seconds(limits: dict[str, str]) -> float:
    """The CPU seconds, all threads counted, that the root of two processes takes to sample."""
    environment = {key: value for key, value in os.environ.items() if key not in LIMITS} | limits
    command = ["mpirun", "--bind-to", "none", "-n", "2", sys.executable, __file__, "--child"]
    done = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    return float(done.stdout.split()[-1])


if __name__ == "__main__":
    if "--child" in sys.argv:
        from cobaya import mpi

        spent = fast(job(), ess=100_000)[1]
        mpi.sync_processes()
        mpi.root_only(print)(spent)
    else:
        print(f"default environment: {seconds({}):.2f} s; one thread: {seconds(LIMITS):.2f} s")
