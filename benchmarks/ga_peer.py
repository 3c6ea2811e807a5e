"""Kite's search beside pyoperon's: CPU time, and recovery of known curves. Needs pyoperon.

python benchmarks/ga_peer.py [--quick]
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from ga_mocks import true_temperature

from kite_ga import Settings, fit

Curve = Callable[[np.ndarray], np.ndarray]
# The errors are equal within a mock, because pyoperon's default objective has no weights.
TRUTHS: dict[str, tuple[Curve, float, float, float]] = {  # curve, range of x, error
    "T(z), LCDM": (lambda z: true_temperature("LCDM", z), 0, 3, 0.1),
    "T(z), beta = 0.1 sin 2z": (lambda z: true_temperature("beta = 0.1 sin 2z", z), 0, 3, 0.03),
    "H(z), Omega_m = 0.3": (lambda z: 70 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7), 0, 2, 3.0),
    "x^2 exp(-x)": (lambda x: x**2 * np.exp(-x), 0, 8, 0.02),
    "log(x + 1) + log(x^2 + 1)": (lambda x: np.log(x + 1) + np.log(x**2 + 1), 0, 2, 0.03),
    "sin(3x) / (1 + x)": (lambda x: np.sin(3 * x) / (1 + x), 0, 3, 0.03),
}


def run_kite(x: np.ndarray, y: np.ndarray, sigma: Any, generations: int) -> tuple[Curve, float]:
    """One search and its bootstrap: the curve, and CPU seconds."""
    start = time.process_time()
    result = fit(x, y, sigma, Settings(seed=7, searches=1, generations=generations))
    return result.best, time.process_time() - start


def run_operon(
    x: np.ndarray, y: np.ndarray, generations: int, **options: Any
) -> tuple[Curve, float]:
    """One run with the same population and functions, and no constant fitting."""
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,exp,log,constant,variable",
        population_size=2000,
        generations=generations,
        max_evaluations=10**9,
        optimizer_iterations=0,
        n_threads=1,
        random_state=7,
        **options,
    )
    start = time.process_time()
    model.fit(x[:, None], y)
    return lambda at: model.predict(at[:, None]), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 generations in place of 1000")
    generations = 20 if parser.parse_args().quick else 1000
    print("rms distance from the truth in units of the error, and CPU seconds; one mock a curve")
    print(f"{'':28}{'Kite':>16}{'pyoperon':>16}{'pyoperon, MDL':>16}")
    table = []
    for index, (name, (truth, low, high, sigma)) in enumerate(TRUTHS.items()):
        x, dense = np.linspace(low, high, 37), np.linspace(low, high, 400)
        y = np.random.default_rng([31_415, index]).normal(truth(x), sigma)
        runs = (
            run_kite(x, y, sigma, generations),
            run_operon(x, y, generations),
            # Its own complexity control: the shortest description on the Pareto front.
            run_operon(x, y, generations, objectives=["r2", "length"], uncertainty=[sigma]),
        )
        table.append(
            [(np.sqrt(np.mean((f(dense) - truth(dense)) ** 2)) / sigma, cpu) for f, cpu in runs]
        )
        print(f"{name:28}" + "".join(f"{e:9.2f}{s:6.1f}s" for e, s in table[-1]), flush=True)
    print(f"{'median':28}" + "".join(f"{e:9.2f}{s:6.1f}s" for e, s in np.median(table, axis=0)))


if __name__ == "__main__":
    main()
