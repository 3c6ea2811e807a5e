"""Adaptive importance sampling, as a state that can be saved between any two chunks of draws.

An epoch is the draws from one frozen proposal. Earlier epochs serve only to fit the next
proposal, so the last one is a plain importance sample, and its evidence and error are honest.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from cobaya_kite.inference.posterior import Evaluate
from cobaya_kite.sampling import weights as stats
from cobaya_kite.sampling.probe import probe
from cobaya_kite.sampling.proposal import Proposal

# The checks on the weights mean little in a smaller sample.
LEAST_ESS = 1000
# In units of a typical weight: a place that a proposal serves poorly, and one that it misses.
POOR_WEIGHT, HIDDEN_WEIGHT = 5, 30
MAX_HIDDEN_MASS = 3e-4
MAX_FINDS = 3000
PROGRESS = ("evaluations", "proposal", "components", "draws", "ess", "pareto_k", "logZ")


@dataclass
class ImportanceRun:
    """The state of a run. Draws depend only on `seed` and on how many points came before."""

    proposal: Proposal
    seed: list[int]
    chunk: int
    previous: Proposal | None = None
    evaluations: int = 0
    epoch: int = 0
    draws: int = 0
    # Zero until the epoch's first review, which decides whether its proposal will do.
    next_review: int = 0
    best_efficiency: float = 0.0
    stalls: int = 0
    # One array a chunk: the ln weight, then the row, of each draw of non-zero weight.
    blocks: list[np.ndarray] = field(default_factory=list)
    # What the proposal is fitted to: a weight and a point a row, and the probe's points.
    pool: np.ndarray = field(default_factory=lambda: np.empty(0))
    finds: np.ndarray = field(default_factory=lambda: np.empty(0))
    # One row of PROGRESS a review.
    progress: list[list[float]] = field(default_factory=list)

    def advanced(self, evaluate: Evaluate, ess: float) -> tuple["ImportanceRun", bool]:
        """The run after one more chunk or review, and whether its epoch is the finished sample.

        This run is left as it is, so that it is fit to save whenever an interrupt comes.
        """
        run = replace(self, blocks=list(self.blocks))
        return run, run._advance(evaluate, ess)

    def _advance(self, evaluate: Evaluate, ess: float) -> bool:
        if self.draws < (self.next_review or self._pilot()):
            self._draw_chunk(evaluate)
            return False
        summary = self.summary()
        if summary.live < 10 * len(self.proposal.bounds):
            # Too few draws have any density to learn from: go on until more do.
            self._draw_chunk(evaluate)
            return False
        row: list[float] = [
            self.evaluations,
            self.epoch + 1,
            len(self.proposal.mixture.shares),
            self.draws,
        ]
        row += [summary.ess, summary.pareto_k, summary.log_evidence]
        self.progress = [*(old for old in self.progress if old[0] < self.evaluations), row]
        if not self._keep_or_refit(summary, evaluate):
            return False
        missing = (max(ess, LEAST_ESS) - summary.ess) / summary.efficiency
        self.next_review = self.draws + int(np.ceil(np.clip(missing, 0, 3 * self.draws)))
        return missing <= 0

    def summary(self) -> stats.Summary:
        """The epoch's figures so far."""
        return stats.summarise(self._columns(1)[:, 0], self.draws)

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The epoch's positive integer weights (n,) and their rows (n, m)."""
        table = np.concatenate(self.blocks)
        weights = stats.whole_numbers(np.exp(table[:, 0] - table[:, 0].max()))
        return weights[weights > 0], table[weights > 0, 1:]

    def _columns(self, count: int) -> np.ndarray:
        return np.concatenate([np.empty((0, count))] + [block[:, :count] for block in self.blocks])

    def _pilot(self) -> int:
        """Draws before an epoch's first review: enough to fit a covariance, and more when stuck."""
        return int(max(2000, 8 * len(self.proposal.bounds) ** 2) * 1.3 ** min(self.stalls, 8))

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, self.evaluations, stream])

    def _draw_chunk(self, evaluate: Evaluate) -> None:
        rng = self._rng(0)
        points = self.proposal.draw(self.chunk, rng)
        log_density, log_needed = self.proposal.log_density(points)
        # A costly point in the far tails is evaluated only with probability `needed`, and then
        # weighs more in proportion, so that the sample stays unbiased.
        rows, costly = evaluate(points, -rng.exponential(size=self.chunk) > log_needed)
        live = np.isfinite(rows[:, 0])
        log_weights = rows[live, 0] - (log_density + costly * log_needed)[live]
        self.blocks.append(np.column_stack([log_weights, rows[live]]))
        self.draws += self.chunk
        self.evaluations += self.chunk

    def _keep_or_refit(self, summary: stats.Summary, evaluate: Evaluate) -> bool:
        """Keep the proposal and return True, or start an epoch with a better one."""
        pilot = self.next_review == 0
        improved = summary.efficiency > 1.15 * self.best_efficiency
        fair = summary.sound and summary.efficiency > (0.4 if pilot and improved else 0.02)
        if fair and not pilot:
            return True
        table = self._columns(2 + len(self.proposal.bounds))
        log_unit = summary.log_evidence - np.log(max(summary.efficiency, 0.1))
        if fair and self._hidden_mass(table, log_unit) < MAX_HIDDEN_MASS:
            return True
        asked = []

        def logp(points: np.ndarray, spare: np.ndarray) -> np.ndarray:
            asked.append(len(points))
            return evaluate(points, spare)[0][:, 0]

        draws = table[np.argsort(-table[:, 0]), 2:]
        visited, log_weights = probe(self.proposal, logp, draws, log_unit, self._rng(1))
        keep = fair and log_weights.max() < np.log(HIDDEN_WEIGHT)
        if not keep:
            self._refit(table, visited[log_weights > np.log(POOR_WEIGHT)])
            self.stalls = 0 if improved else self.stalls + 1
            self.best_efficiency = max(self.best_efficiency, summary.efficiency)
        self.evaluations += sum(asked)
        return bool(keep)

    def _hidden_mass(self, table: np.ndarray, log_unit: float) -> float:
        """The share of the posterior that the previous proposal missed.

        The present proposal covers what the probe found there, so its draws can weigh that.
        """
        if self.previous is None:
            return 1.0
        log_weights = table[:, 1] - self.previous.log_density(table[:, 2:])[0] - log_unit
        hidden = log_weights > np.log(HIDDEN_WEIGHT)
        return np.average(hidden, weights=np.exp(table[:, 0] - table[:, 0].max()))

    def _refit(self, table: np.ndarray, new_finds: np.ndarray) -> None:
        d = len(self.proposal.bounds)
        # Fitting a hotter posterior makes the proposal reach past the real one's tails.
        weights = stats.flattened(table[:, 0] - 0.4 / np.sqrt(d + 2) * table[:, 1], 50 + 10 * d)
        older = self.pool.reshape(-1, 1 + d) * np.r_[0.7, np.ones(d)]
        pool = np.r_[older, np.column_stack([weights, table[:, 2:]])]
        # Light points are thinned and gain weight in proportion, which bounds the cost of a fit.
        least = pool[:, 0].sum() / max(4000, 15 * d * d)
        pool = pool[pool[:, 0] > least * self._rng(2).random(len(pool))]
        weights = pool[:, 0].clip(least)
        pool[:, 0] = weights * stats.effective_size(weights) / weights.sum()
        finds = np.r_[self.finds.reshape(-1, d), new_finds][-MAX_FINDS:]
        each = min(1, 0.2 * pool[:, 0].sum() / max(len(finds), 1))
        proposal = self.proposal.refitted(
            np.r_[pool[:, 1:], finds], np.r_[pool[:, 0], np.full(len(finds), each)]
        )
        self.previous, self.proposal, self.pool, self.finds = self.proposal, proposal, pool, finds
        self.epoch, self.draws, self.next_review, self.blocks = self.epoch + 1, 0, 0, []
