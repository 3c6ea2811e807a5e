"""Files that earlier releases wrote still open. `released/` holds them as they were written."""

import json
import logging
import shutil

import numpy as np
import pytest
import yaml
from cobaya import run
from cobaya.yaml import yaml_load_file
from conftest import ROOT, needs_keras
from tiny import RECIPE

from cobaya_kite import load_model
from cobaya_kite.cli import main
from cobaya_kite.training.runs import read_runs

RELEASES = sorted((ROOT / "tests" / "released").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_model_gives_what_it_gave(stored, planck, tmp_path):
    model, expected = (
        load_model(stored / "model"),
        json.loads((stored / "expected.json").read_text()),
    )
    for name, values in expected["every 40th multipole from 2"].items():
        np.testing.assert_allclose(model.spectra(**planck)[name][2::40], values, rtol=1e-5)
    assert model.derived(expected["derived"], **planck) == pytest.approx(expected["derived"], 1e-6)
    assert main(["report", str(stored / "model"), "-o", str(tmp_path / "report.png")]) == 0


def test_a_training_set_holds_the_spectra_that_its_model_learnt(stored):
    model, runs = load_model(stored / "model"), read_runs(stored / "model/runs/all.npz")[1]
    assert len(runs) == 22
    for one in runs.values():
        point = {name: one.point[name] for name in model.parameters}
        np.testing.assert_allclose(model.spectra(**point)["tt"], one.spectra["tt"], rtol=1e-3)


@needs_keras
def test_a_training_set_is_fitted_again_with_no_camb_run(stored, capsys):
    (stored / "recipe.yaml").write_text(yaml.safe_dump(RECIPE, sort_keys=False))
    assert main(["train", str(stored / "recipe.yaml"), "-o", str(stored / "model")]) == 0
    assert "CAMB runs" not in capsys.readouterr().out


def test_a_sampler_resumes(stored):
    info = yaml.safe_load((stored / "run.input.yaml").read_text())
    info["sampler"]["cobaya_kite.KiteSampler"]["ess"] = 5000
    with np.load(stored / "run.state.npz") as state:
        earlier = state["draws"][:, 2]
    sampler = run(info, output=str(stored / "run"), resume=True, debug=logging.ERROR)[1]
    assert np.isin(earlier, sampler.samples()["x"]).mean() > 0.9
    # The likelihood's integral is 2 pi, and the prior's volume is 16 x 18.
    assert sampler.products()["logZ"] == pytest.approx(np.log(2 * np.pi / 288), abs=0.02)


def test_a_chain_resumes_with_its_model(stored, monkeypatch):
    monkeypatch.chdir(stored)
    info = yaml_load_file("chain.input.yaml")
    info["sampler"]["mcmc"]["max_samples"] = 20
    before = np.loadtxt("chain.1.txt")
    run(info, resume=True, debug=logging.ERROR)
    after = np.loadtxt("chain.1.txt")
    assert len(after) == 20
    np.testing.assert_equal(after[:10], before)
