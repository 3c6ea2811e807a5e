"""Each model's errors on its held-out CAMB runs, and the main job's posterior against CAMB's.

Usage: python benchmarks/accuracy.py [MODEL_FOLDER ...]; by default the shipped models.
"""

import json
import logging
import sys
from pathlib import Path

from cobaya.run import run

from cobaya_kite import load_model
from cobaya_kite.emulator.catalogue import model_folder, shipped_names
from cobaya_kite.files import shipped
from cobaya_kite.inputs import read_input
from cobaya_kite.training.accuracy import measure
from cobaya_kite.training.dataset import datasets
from cobaya_kite.training.recipe import SPLITS
from cobaya_kite.training.runs import PACKED, read_runs

# The main job's means and widths with a plain camb block.
WITH_CAMB = {
    "ombh2": (0.022092, 0.000211),
    "omch2": (0.12161, 0.00212),
    "H0": (66.465, 0.912),
    "ns": (0.95938, 0.00574),
    "logA": (3.0528, 0.0154),
    "tau": (0.05698, 0.00719),
}


def held_out(name: str | Path) -> None:
    model = load_model(name)
    sets = datasets(
        read_runs(model_folder(name) / "runs" / PACKED)[1], model.domain, model.background
    )
    for split in SPLITS:
        if split in sets:
            print(f"{name}, {split}: {json.dumps(measure(model, sets[split], split))}\n")


def main_job() -> None:
    info = read_input(shipped("examples") / "kite_tt_lite.yaml")
    info["sampler"]["mcmc"]["seed"] = 0
    samples = run(info, output=False, debug=logging.WARNING)[1].samples(
        skip_samples=0.2, to_getdist=True
    )
    for name, (mean, width) in WITH_CAMB.items():
        print(
            f"{name:<6} mean {(samples.mean(name) - mean) / width:+.3f} sigma, width"
            f" {samples.std(name) / width - 1:+.1%}"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or shipped_names():
        held_out(name)
    if not sys.argv[1:]:
        main_job()
