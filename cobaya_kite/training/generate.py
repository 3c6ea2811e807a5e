"""Making the CAMB runs that a store lacks, on this process's share of the machine."""

from collections.abc import Mapping
from importlib.metadata import version

from tqdm import tqdm

from cobaya_kite.boltzmann.pool import run_many
from cobaya_kite.boltzmann.run import Run
from cobaya_kite.training.design import Key
from cobaya_kite.training.recipe import Recipe
from cobaya_kite.training.runs import RunStore


def generate(
    recipe: Recipe,
    store: RunStore,
    points: Mapping[Key, Mapping[str, float]],
    workers: int | None,
    progress: bool = True,
) -> None:
    """Run CAMB at `points`, storing each result, or failure, as it arrives."""
    if not points:
        return
    store.claim(version("camb"))
    results = run_many(points, recipe.settings, workers)
    for key, result in tqdm(
        results, "CAMB runs", len(points), unit="run", disable=None if progress else True
    ):
        store.add(key, result if isinstance(result, Run) else str(result))
