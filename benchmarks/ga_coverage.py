"""How often the default 68% band holds the truth, and how well seeds agree.

python benchmarks/ga_coverage.py [small] [precise] [shipped] [paired] [seeds] [--quick]
"""

import argparse
from dataclasses import replace
from itertools import combinations

import numpy as np
from ga_mocks import BETAS, SHIPPED, mock, true_temperature

from kite_ga import Settings, reconstruct

Z = np.linspace(0, SHIPPED.z.max(), 25)
SMALL = Settings(searches=1, generations=50, refits=500)
MOCK_SEED = 20_260  # no setting was tuned on these mocks


def trial(name: str, index: int, settings: Settings, scale: float) -> np.ndarray:
    """Rows over Z: T held, beta held, half-widths of T and beta, and LCDM excluded."""
    rng = np.random.default_rng([MOCK_SEED, list(BETAS).index(name), index])
    result = reconstruct(mock(name, rng, scale), replace(settings, seed=index))
    band, samples = result.band(Z), result.samples(Z)
    truth = {"T": true_temperature(name, Z), "beta": np.array([BETAS[name](z) for z in Z])}
    held = [(band[q][0] <= truth[q]) & (truth[q] <= band[q][1]) for q in truth]
    widths = [(band[q][1] - band[q][0]) / 2 for q in truth]
    # Five half-widths, as the test is made at every redshift. Opacity is 0 at z = 0 by definition.
    distance = np.abs(np.median(samples["opacity"], axis=0))
    excluded = (distance > 5 * (band["opacity"][1] - band["opacity"][0]) / 2) & (Z > 0)
    return np.array([*held, *widths, excluded])


def coverage(title: str, counts: list[int], settings: Settings, scale: float = 1.0) -> None:
    print(f"\n{title}: coverage as mean over z (lowest, highest); median half-width at z = 1")
    runs = {
        name: np.array([trial(name, index, settings, scale) for index in range(count)])
        for name, count in zip(BETAS, counts, strict=True)
    }
    for name, rows in (runs | {"all": np.concatenate(list(runs.values()))}).items():
        T, beta = (
            f"{share.mean():.0%} ({share.min():.0%}, {share.max():.0%})"
            for share in rows[:, :2].mean(axis=0)
        )
        widths = np.median(rows[:, 2:4, np.abs(Z - 1).argmin()], axis=0)
        print(
            f"{name:18} {len(rows):4} mocks  T {T}  beta {beta}  half-widths {widths[0]:.4f} K, "
            f"{widths[1]:.4f}  LCDM excluded {rows[:, 4].any(axis=1).mean():.0%}",
            flush=True,
        )


def seeds(settings: Settings) -> None:
    results = [reconstruct(SHIPPED, replace(settings, seed=seed)) for seed in range(101, 106)]
    print("\nfive seeds on the shipped table: chi2", *(f"{r.chi2:.3f}" for r in results))
    for q in ("T", "beta"):
        curves = np.array([[r.best(Z)[q], *r.band(Z)[q]] for r in results])
        half_width = np.mean(curves[:, 2] - curves[:, 1], axis=0) / 2
        gaps = np.max([np.abs(a - b) / half_width for a, b in combinations(curves, 2)], axis=(0, 2))
        print(f"{q}: largest gap in half-widths: best {gaps[0]:.3f}, edges {gaps[1:].max():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--quick", action="store_true", help="a few mocks, at small settings")
    args = parser.parse_args()
    full = SMALL if args.quick else Settings()
    few = [1 if args.quick else 7] * 3
    parts = {
        "small": lambda: coverage("small settings", [3 if args.quick else 150] * 3, SMALL),
        "precise": lambda: coverage("errors / 10", [3 if args.quick else 60] * 3, SMALL, 0.1),
        "shipped": lambda: coverage("shipped settings", few, full),
        "paired": lambda: coverage("the same mocks, small settings", few, SMALL),
        "seeds": lambda: seeds(full),
    }
    for part in args.parts or parts:
        parts[part]()


if __name__ == "__main__":
    main()
