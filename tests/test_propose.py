"""The proposer on posteriors whose peak and covariance are known."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from cobaya import Likelihood, get_model, run
from hypothesis import given, settings
from hypothesis import strategies as st

from cobaya_kite import KiteError, propose
from cobaya_kite.cli import main
from cobaya_kite.inference.search import best_fit
from cobaya_kite.inputs import read_input

# a = 2 +- 0.5 and b - a = 1 +- 0.01, and c = 1 +- 0.5 meets a prior of 0 +- 0.5.
TEXT = """\
# A narrow degeneracy.
likelihood:
  toy: "lambda a, b, c: -2 * (a - 2) ** 2 - 5e3 * (b - a - 1) ** 2 - 2 * (c * 1e9 - 1) ** 2"
params:
  a: {prior: {min: -20, max: 20}, ref: -5, latex: \\alpha}
  half: {prior: [-20, 20], drop: true}
  b: "lambda half: 2 * half"
  c: {prior: {dist: norm, loc: 0, scale: 5e-10}}
sampler:
  mcmc: {max_samples: 100, covmat: auto}
"""
PEAK = {"a": 2, "half": 1.5, "c": 5e-10}
COVARIANCE = np.array([[0.25, 0.125, 0], [0.125, 0.062525, 0], [0, 0, 1.25e-19]])


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run.yaml").write_text(TEXT)


def assert_covariance(found, exact, tolerance=1e-3):
    assert np.linalg.eigvals(np.linalg.solve(exact, found)).real == pytest.approx(1, abs=tolerance)


@pytest.mark.parametrize("output", ["", "output: run\n", "output: chains/run\n"])
def test_the_new_input_runs_from_the_peak(capsys, output):
    Path("run.yaml").write_text(TEXT + output)
    assert main(["propose", "run.yaml", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["point"] == pytest.approx(PEAK, rel=1e-4, abs=0)
    assert not printed["from_encoder"] and "input's ref" in printed["notes"][0]
    assert Path("run.yaml").read_text() == TEXT + output
    assert read_input("run_proposed.yaml")["params"]["a"]["latex"] == r"\alpha"
    info, sampler = run("run_proposed.yaml", debug=logging.ERROR)
    assert info["output"] not in ("run", "chains/run")
    assert sampler.samples()["minuslogpost"].iloc[0] < printed["minuslogpost"] + 8
    assert_covariance(np.loadtxt("run_proposed.covmat"), COVARIANCE)


def test_starts_are_spread_but_typical_of_the_posterior():
    result = propose(read_input("run.yaml"))
    assert result.files == [] and [path.name for path in Path().iterdir()] == ["run.yaml"]
    assert_covariance(result.info["sampler"]["mcmc"]["covmat"], COVARIANCE)
    model, rng = get_model(result.info), np.random.default_rng(0)
    starts = [model.prior.reference(random_state=rng) for _ in range(200)]
    chi2 = [-2 * (model.logpost(start) + result.minuslogpost) for start in starts]
    assert np.mean(chi2) == pytest.approx(3, abs=0.6)


def test_a_likelihoods_own_parameters_and_shorthands_keep_their_priors():
    class Calibrated(Likelihood):
        params = {"gain": {"prior": {"min": 0, "max": 9}}, "x1": None, "x2": None}  # noqa: RUF012

        def logp(self, gain, x1, x2, **_):
            return -50 * ((gain - 3) ** 2 + (x1 - 1) ** 2 + (x2 - 2) ** 2)

    params = {"x1": [0, 5], "x2": {"prior": {"min": 0, "max": 5}}}
    info = {"likelihood": {"c": Calibrated}, "params": params}
    prior = get_model(propose(info).info).prior
    found = {
        n: (*b, r.mean())
        for n, b, r in zip(prior.params, prior.bounds(), prior.ref_pdf, strict=True)
    }
    for name, expected in {"gain": (0, 9, 3), "x1": (0, 5, 1), "x2": (0, 5, 2)}.items():
        assert found[name] == pytest.approx(expected)
    with pytest.raises(KiteError, match="Python objects"):
        propose(info, "new.yaml")


def test_edges_flat_directions_and_a_second_peak():
    def logp(edge, flat, x):
        return -4 * edge + np.logaddexp(-50 * (x + 3) ** 2, 3 - 50 * (x - 3) ** 2)

    params = {name: {"prior": [0, 12]} for name in ("edge", "flat")}
    params["x"] = {"prior": [-9, 9], "ref": -3}
    result = propose({"likelihood": {"toy": logp}, "params": params})
    assert (result.point["edge"], result.point["x"]) == pytest.approx((0, 3), abs=1e-3)
    assert result.errors == pytest.approx({"edge": 0.25, "flat": 12**0.5, "x": 0.1}, rel=0.01)
    assert "more than one peak" in result.notes[-1]


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 6), st.integers(0, 10**6))
def test_best_fit_finds_any_gaussian_in_few_evaluations(d, seed):
    rng = np.random.default_rng(seed)
    units = 10 ** rng.uniform(-9, 3, d)
    factor = units[:, None] * np.linalg.qr(rng.normal(size=(d, d)))[0] * 10 ** rng.uniform(-2, 0, d)
    mean, names, calls = units * rng.uniform(-20, 20, d), [f"x{i}" for i in range(d)], []

    def logp(**values):
        calls.append(values)
        return -0.5 * np.sum(np.linalg.solve(factor, [values[n] for n in names] - mean) ** 2)

    params = {n: {"prior": [-50 * u, 50 * u]} for n, u in zip(names, units, strict=True)}
    likelihood = {"toy": {"external": logp, "input_params": names}}
    point, covariance = best_fit(get_model({"likelihood": likelihood, "params": params}))
    assert np.abs(np.linalg.solve(factor, list(point.values()) - mean)).max() < 1e-3
    assert_covariance(
        covariance / np.outer(units, units), (factor @ factor.T) / np.outer(units, units)
    )
    assert len(calls) <= 2 * (d * d + d + 2) + 8


BAD = {
    "no `likelihood:` block": "params: {a: 1}\n",
    "lower case": TEXT.replace("params:", "Params:"),
    "must hold indented": "likelihood: planck\n",
    "could not be found": "likelihood: {no_such_likelihood: }\n",
    "unknown options": TEXT.replace("latex", "label"),
    "samples no parameter": "likelihood: {toy: 'lambda a: -a'}\nparams: {a: 1}\n",
    "posterior is zero": "likelihood: {toy: 'lambda a: -np.inf'}\nparams: {a: {prior: [0, 1]}}\n",
    "prior for parameter 'a'": TEXT.replace("min: -20", "min: 30"),
    "name 'hlf' is not defined": TEXT.replace("-2 * (a - 2)", "-hlf * (a - 2)"),
    "line 5": TEXT.replace("  a:", "\ta:"),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_gets_one_line_and_writes_nothing(capsys, cause):
    Path("run.yaml").write_text(BAD[cause])
    assert main(["propose", "run.yaml"]) == 2
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("kite propose: error:") and cause in last
    assert [path.name for path in Path().iterdir()] == ["run.yaml"]


def test_nothing_is_replaced_unasked(capsys):
    assert main(["propose", "run.yaml"]) == 0
    assert "a     2.00 +- 0.50\n" in capsys.readouterr().out
    for arguments, cause in [
        ([], "--force"),
        (["-f", "-o", "run.yaml"], "never replaced"),
        (["-o", "absent/new.yaml"], "cannot write"),
        (["-o", "new.txt"], "ends in .yaml"),
    ]:
        assert main(["propose", "run.yaml", *arguments]) == 2
        assert cause in capsys.readouterr().err
    assert main(["propose", "run.yaml", "--force"]) == 0
