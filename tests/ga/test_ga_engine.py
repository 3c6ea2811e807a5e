"""The engine on curves that have nothing to do with temperature."""

from dataclasses import replace

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from kite_ga import InputError, Settings, fit
from kite_ga.curves import Curves
from kite_ga.grammar import Grammar

SMALL = Settings(searches=1, population=300, generations=30, refits=250)
X = np.linspace(0, 4, 40)
Y = 1 + 2 * X * np.exp(-X) + np.random.default_rng(1).normal(0, 0.02, 40)
CUBIC = replace(SMALL, grammar=("poly",), max_terms=3, parsimony=1e4, refits=4000)


@pytest.mark.parametrize("selection", ["roulette", "tournament"])
def test_finds_an_exact_formula(selection):
    y = 1 + 2 * X * np.exp(-X) + 0.5 * X**2
    found = fit(X, y, 1e-4, Settings(searches=2, generations=80, min_terms=1, selection=selection))
    dense = np.linspace(0, 4, 333)
    truth = 1 + 2 * dense * np.exp(-dense) + 0.5 * dense**2
    assert found.best(dense) == approx(truth, abs=1e-8)
    assert np.all(np.diff(found.history[..., 1]) <= 0)


@pytest.mark.parametrize("n", [30, 300])
@pytest.mark.parametrize("anchor", [None, (0.0, 1.3)])
def test_a_forced_cubic_is_generalised_least_squares(n, anchor):
    x = np.linspace(0, 2, n)
    covariance = 0.01 * (np.eye(n) + 2 * np.exp(-np.abs(x[:, None] - x)))
    y = np.random.default_rng(2).multivariate_normal(1 + x, covariance)
    found = fit(x, y, covariance, CUBIC, anchor=anchor)
    basis, fixed = (np.vander(x, 4)[:, :3], 1.3) if anchor else (np.vander(x, 4), 0)
    precision = np.linalg.inv(covariance)
    inverse = np.linalg.inv(basis.T @ precision @ basis)
    model = fixed + basis @ inverse @ basis.T @ precision @ (y - fixed)
    assert found.best(x) == approx(model, abs=1e-9)
    assert found.chi2 == approx((y - model) @ precision @ (y - model))
    lower, upper = found.band(x)
    assert (upper - lower) / 2 == approx(np.sqrt(np.diag(basis @ inverse @ basis.T)), rel=0.06)


def test_the_search_scores_by_the_chi2_of_the_data():
    x = np.random.default_rng(3).uniform(0, 4, 500)
    y = np.random.default_rng(4).normal(np.sin(2 * x), 0.05)
    found = fit(x, y, 0.05, SMALL)
    assert found.history[0, -1, 0] == approx(np.sum(((y - found.best(x)) / 0.05) ** 2), abs=1e-3)


def test_every_curve_passes_through_an_anchor_beyond_the_data():
    found = fit(X, Y, 0.02, SMALL, anchor=(4.5, 1.1))
    assert found.best(4.5) == approx(1.1, abs=1e-10)
    assert found.refits(4.5) == approx(np.full(250, 1.1), abs=1e-10)


@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(st.floats(-2000, 2000), st.floats(0.01, 1000), st.integers(0, 2**32))
def test_random_expressions_agree_with_sympy(low, span, seed):
    rng = np.random.default_rng(seed)
    grammar = Grammar.over((low, low + span), Settings().grammar)
    genome = rng.integers(len(grammar.factors), size=(3, 2))
    curve = Curves(grammar, genome, rng.normal(size=3), np.array(0.5))
    expression, x = curve.expression(digits=17), low + span * rng.random(4)
    for ours, theirs in ((curve, expression), (curve.derivative, expression.diff("x"))):
        expected = [float(theirs.subs("x", sympy.Float(point, 40))) for point in x]
        assert ours(x) == approx(expected, rel=1e-6, abs=1e-9)


@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(st.floats(-1e4, 1e4), st.floats(1e-3, 1e6))
def test_no_factor_has_a_singularity_between_points(low, span):
    x = np.linspace(low, low + span, 2001)
    values, slopes = Grammar.over((x[0], x[-1]), Settings().grammar).evaluate(x)
    # A pole, even one that the grid steps over, would break the fundamental theorem of calculus.
    integral = np.trapezoid(slopes, x)
    assert integral == approx(values[:, -1] - values[:, 0], rel=1e-3, abs=1e-9)


def test_the_formula_survives_a_distant_origin():
    found = fit(X + 2000, Y, 0.02, SMALL)
    formula = sympy.lambdify("x", found.best.expression())
    assert formula(X + 2000) == approx(found.best(X + 2000), abs=1e-5)


def test_pure_noise_gets_the_fewest_terms():
    noise = np.random.default_rng(5).normal(size=(5, 40))
    terms = [np.count_nonzero(fit(X, y, 1, SMALL).best.weights) for y in noise]
    assert terms == [3] * 5


def test_positive_curves_stay_positive():
    y = np.random.default_rng(6).normal(np.exp(-X) + 0.03, 0.1)
    dense = np.linspace(0, 4, 2000)
    assert fit(X, y, 0.1, SMALL).refits(dense).min() < 0
    assert fit(X, y, 0.1, SMALL, positive=True).refits(dense).min() > 0


@pytest.mark.parametrize(
    ("grammar", "functions"), [(("poly", "mul"), set()), (("exp",), {"exp"}), (("log",), {"log"})]
)
def test_grammar_limits_the_functions(grammar, functions):
    found = fit(X, Y, 0.02, replace(SMALL, grammar=grammar, min_terms=1))
    assert {type(f).__name__ for f in found.best.expression().atoms(sympy.Function)} == functions


def test_nothing_evolves_without_crossover_and_mutation():
    def scores(**rates):
        return fit(X, Y, 0.02, replace(SMALL, **rates)).history[0, :, 1]

    assert np.ptp(scores(crossover=0, mutation=0)) == 0
    assert np.ptp(scores(crossover=0)) > 1
    assert np.ptp(scores(mutation=0)) > 1


def test_a_seed_gives_one_result_on_any_number_of_cores():
    three = replace(SMALL, searches=3, seed=5)
    one, two = fit(X, Y, 0.02, three), fit(X, Y, 0.02, three, jobs=2)
    assert np.array_equal(one.refits(X), two.refits(X))
    assert np.array_equal(one.history, two.history)
    assert not np.array_equal(one.history, fit(X, Y, 0.02, replace(three, seed=6)).history)


def test_checkpoints_are_reused_only_when_whole_and_for_the_same_fit(tmp_path):
    two = replace(SMALL, searches=2)
    first = fit(X, Y, 0.02, two, checkpoints=tmp_path)
    whole, cut = sorted(tmp_path.iterdir())
    written = whole.stat().st_mtime_ns
    cut.write_bytes(cut.read_bytes()[:999])
    assert np.array_equal(fit(X, Y, 0.02, two, checkpoints=tmp_path).refits(X), first.refits(X))
    assert whole.stat().st_mtime_ns == written
    other = fit(X, Y[::-1], 0.02, two, checkpoints=tmp_path)
    assert np.array_equal(other.history, fit(X, Y[::-1], 0.02, two).history)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(X, Y, 0.02, SMALL).best(4.01), "outside the data's range"),
        (lambda: fit(X, Y[1:], 0.02), "shapes"),
        (lambda: fit(X, np.where(X > 0, Y, np.nan), 0.02), "row 1: y is missing"),
        (lambda: fit(X, Y, np.r_[np.ones(39), 0]), "row 40: the error is not positive"),
        (lambda: fit(X, Y, np.ones((40, 40))), "row 2: the covariance is not positive definite"),
        (lambda: fit(X // 2, Y, 0.02), "too few rows"),
        (lambda: fit(X, Y, 0.02, anchor=(0, np.nan)), "anchor"),
        (lambda: fit(X, -Y, 0.02, SMALL, positive=True), "through zero"),
        (lambda: Settings(population=2.5), "whole number"),
        (lambda: Settings(grammar=("mul",)), "at least one of"),
        (lambda: Settings(min_terms=7), "exceeds max_terms"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
