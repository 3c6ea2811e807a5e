"""KiteSampler on distributions whose moments and evidence are known exactly."""

import logging

import numpy as np
import pytest
from cobaya import Likelihood, LoggedError, run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cobaya_kite.sampling.weights import pareto_shape, whole_numbers


def normal(x, mean=0.0, sigma=1.0):
    return -0.5 * ((x - mean) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))


def sample(log_density, bounds, **options):
    """Weights, points and ln of the integral of `log_density`, which maps (n, d) to (n,)."""
    names = [f"x{i}" for i in range(len(bounds))]

    class Batched(Likelihood):
        params = dict.fromkeys(names)

        def logp(self, **values):
            return self.logp_batch(None, **{name: [values[name]] for name in names})[0]

        def logp_batch(self, batch, **values):
            return log_density(np.column_stack([values[name] for name in names]))

    params = {
        name: {"prior": list(box), "ref": 0.7} for name, box in zip(names, bounds, strict=True)
    }
    sampler = {"cobaya_kite.KiteSampler": {"seed": 1, **options}}
    info = {"likelihood": {"shape": Batched}, "params": params, "sampler": sampler}
    products = run(info, debug=logging.ERROR)[1].products()
    table = products["sample"].data
    integral = products["logZ"] + np.log(np.ptp(bounds, axis=1)).sum()
    return table["weight"].to_numpy(), table[names].to_numpy(), integral, products["logZstd"]


MIX = np.random.default_rng(0).normal(size=(30, 30))
UNMIX = np.linalg.inv(MIX)
# Each has a density of integral 1, its box, and a map under which it is uniform on the unit cube.
SHAPES = {
    "one dimension": (
        lambda x: normal(x[:, 0], 3, 1e-4),
        [(-50, 50)],
        lambda x: stats.norm.cdf(x, 3, 1e-4),
    ),
    "curved": (
        lambda x: normal(x[:, 0]) + normal(x[:, 1], x[:, 0] ** 2, 0.3) + normal(x[:, 2]),
        [(-40, 40)] * 3,
        lambda x: stats.norm.cdf(np.c_[x[:, 0], (x[:, 1] - x[:, 0] ** 2) / 0.3, x[:, 2]]),
    ),
    "against edges": (
        lambda x: -x[:, 0] + normal(x[:, 1], x[:, 0], 0.1) + normal(x[:, 2]) + np.log(2),
        [(0, 30), (-5, 35), (0, 9)],
        lambda x: np.c_[
            stats.expon.cdf(x[:, 0]),
            stats.norm.cdf(x[:, 1], x[:, 0], 0.1),
            stats.halfnorm.cdf(x[:, 2]),
        ],
    ),
    "behind a wall": (
        lambda x: np.where(x[:, 0] > x[:, 1], normal(x).sum(axis=1) + np.log(2), -np.inf),
        [(-9, 9)] * 2,
        lambda x: np.c_[
            stats.halfnorm.cdf(x @ [1, -1], 0, 2**0.5), stats.norm.cdf(x.sum(axis=1), 0, 2**0.5)
        ],
    ),
    "unconstrained": (
        lambda x: normal(x[:, 0]) - 9 * np.log(16),
        [(-8, 8)] * 10,
        lambda x: np.c_[stats.norm.cdf(x[:, 0]), x[:, 1:] / 16 + 0.5],
    ),
    "heavy tails": (
        stats.multivariate_t(np.zeros(5), df=2).logpdf,
        [(-1e4, 1e4)] * 5,
        lambda x: np.c_[stats.t.cdf(x, 2), stats.f.cdf(np.mean(x * x, axis=1), 5, 2)],
    ),
    "funnel": (
        lambda x: normal(x[:, 0]) + normal(x[:, 1:], 0, np.exp(x[:, :1] / 2)).sum(axis=1),
        [(-8, 8), (-99, 99), (-99, 99)],
        lambda x: stats.norm.cdf(np.c_[x[:, 0], x[:, 1:] / np.exp(x[:, :1] / 2)]),
    ),
    "30 dimensions": (
        lambda x: normal(x @ UNMIX.T).sum(axis=1) - np.linalg.slogdet(MIX)[1],
        [(-60, 60)] * 30,
        lambda x: stats.norm.cdf(x @ UNMIX.T),
    ),
    "two peaks": (
        lambda x: np.logaddexp(
            np.log(0.7) + normal(x, -3, 0.3).sum(axis=1),
            np.log(0.3) + normal(x, 3, 0.3).sum(axis=1),
        ),
        [(-8, 8)] * 5,
        lambda x: 0.7 * stats.norm.cdf(x, -3, 0.3) + 0.3 * stats.norm.cdf(x, 3, 0.3),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_hard_shapes(shape):
    log_density, bounds, to_uniform = SHAPES[shape]
    weights, points, integral, error = sample(lambda x: np.atleast_1d(log_density(x)), bounds)
    assert weights.sum() ** 2 / (weights @ weights) >= 10_000
    assert abs(integral) < 4 * error < 0.04
    uniform = to_uniform(points)
    for level in (0.005, 0.05, 0.5, 0.95, 0.995):
        found = np.average(uniform < level, weights=weights, axis=0)
        assert np.abs(found - level).max() < 4 * np.sqrt(level * (1 - level) / 10_000)


def test_the_evidence_error_is_the_scatter_between_seeds():
    def skewed(x):
        return (x - np.exp(x)).sum(axis=1)

    runs = [sample(skewed, [(-30, 9)] * 2, seed=n, ess=1000, searches=0) for n in range(20)]
    pulls = np.array([integral / error for *_, integral, error in runs])
    assert abs(pulls.mean()) < 0.7
    assert 0.6 < pulls.std() < 1.5


def test_a_hopeless_shape_is_reported():
    def rough(x):
        return normal(x).sum(axis=1) + 8 * np.sin(300 * x).sum(axis=1)

    with pytest.raises(LoggedError, match=r"not converged.*No chain was written"):
        sample(rough, [(-6, 6)] * 4, max_evaluations=20_000, searches=0)


@pytest.mark.parametrize("shape", [-0.3, 0.3, 0.8])
def test_pareto_shape_of_pareto_weights(shape):
    samples = stats.genpareto(shape).rvs((10, 50_000), random_state=1)
    assert np.mean([pareto_shape(weights) for weights in samples]) == pytest.approx(shape, abs=0.06)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(1e-30, 1), min_size=1, max_size=50).map(np.array))
def test_whole_weights_stay_within_a_half_of_the_running_total(weights):
    whole = whole_numbers(weights, typical=4)
    exact = 4 * weights * weights.sum() / (weights @ weights)
    assert np.all((whole >= 0) & (whole % 1 == 0))
    assert np.abs(np.cumsum(whole - exact)).max() <= 0.5 + 1e-9
