"""`kite plot` on chains whose moments are known."""

import json
from pathlib import Path

import numpy as np
import pytest
from cobaya.yaml import yaml_dump
from matplotlib.image import imread

from cobaya_kite.cli import main


def write_chain(root, sampler, centre=0.0, burn_in=0, name="x", spread=1.0, **info):
    """x ~ N(centre, spread) and y ~ Exp(1), after `burn_in` rows that lie far away."""
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=4000), rng.exponential(size=4000)
    x = centre + spread * z + 50 * (np.arange(4000) < burn_in)
    rest = np.column_stack([np.ones(4000), z**2 / 2 + y, x, y, x * np.nan, 0 * x, 0 * x, y, y])
    np.savetxt(f"{root}.1.txt", rest, header=f"weight minuslogpost {name} y broken ...")
    params = {
        name: {"prior": {"min": -99, "max": 99}, "latex": r"\nosuchmacro{x", "renames": ["x"]},
        "y": {"prior": {"min": 0, "max": 99}},
        "broken": {"derived": True},
    }
    info |= {"params": params, "likelihood": {"toy": None}, "sampler": sampler}
    Path(f"{root}.updated.yaml").write_text(yaml_dump(info))


MCMC = {"mcmc": {"temperature": 1}}
KITE = {"cobaya_kite.KiteSampler": {"sampler_type": "mcmc"}}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plot(capsys, *arguments):
    assert main(["plot", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_overlay_with_renames_burn_in_and_awkward_names(capsys):
    write_chain("stock", MCMC, burn_in=1000)
    write_chain("_$fast^$", KITE, centre=2, name="ex")
    result = plot(capsys, "stock.1.txt", "_$fast^$")
    stock, fast = result["constraints"].values()
    assert (stock["x"]["mean"], stock["x"]["sigma"]) == pytest.approx((0, 1), abs=0.06)
    assert (fast["x"]["lower68"], fast["x"]["upper68"]) == pytest.approx((1, 3), abs=0.08)
    assert fast["y"]["upper68"] == pytest.approx(-np.log(0.32), abs=0.08)
    red, _, blue, _ = imread("stock_triangle.png").reshape(-1, 4).T
    assert np.sum(red - blue > 0.5) > 500 and np.sum(blue - red > 0.5) > 500


@pytest.mark.parametrize(("sampler", "info"), [(KITE, {}), (MCMC, {"post": {"skip": 0.3}})])
def test_a_chain_without_burn_in_is_used_whole(capsys, sampler, info):
    write_chain("run", sampler, burn_in=400, **info)
    result = plot(capsys, "run", "--params", "x", "-o", "x.pdf")
    assert result["constraints"]["run"]["x"]["mean"] == pytest.approx(5, abs=0.1)
    assert Path("x.pdf").read_bytes().startswith(b"%PDF")


def test_a_hot_chain_is_cooled_and_a_cut_last_line_is_dropped(capsys):
    write_chain("hot", {"mcmc": {"temperature": 4}}, spread=2)
    with open("hot.1.txt", "a") as file:
        file.write("1 2.5 0.")
    assert main(["plot", "hot", "--params", "x"]) == 0
    _, _, _, _, sigma, *_ = capsys.readouterr().out.split()
    assert float(sigma) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent/run"], "no chain absent/run.1.txt"),
        (["run", "--params", "z"], "no chain varies z; choose among x, y"),
        (["run", "--burn-in", "30"], "fraction"),
        (["run", "--burn-in", "0.999"], "under 50 points"),
        (["run", "-o", "run.1.txt"], "must end in"),
        (["run", "-o", "absent/x.png"], "cannot write"),
        (["bare"], "bare.updated.yaml"),
        (["narrow"], "has 3 columns"),
        (["zeros"], "a line of over 1,000,000 characters"),
    ],
)
def test_bad_input_gets_one_line(capsys, arguments, cause):
    write_chain("run", MCMC)
    write_chain("narrow", MCMC)
    write_chain("zeros", MCMC)
    Path("zeros.1.txt").write_bytes(bytes(2_000_000))
    for name in ("bare", "narrow"):
        np.savetxt(f"{name}.1.txt", np.ones((99, 3)))
    assert main(["plot", *arguments]) == 2
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
    assert not list(Path().glob("*.png"))
