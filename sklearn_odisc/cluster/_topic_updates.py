"""One loop of updates for PLSA, LDA and the Gamma-Poisson model.

All three divide each word of a row among topics in proportion to ``weights * topics``.
``shares`` says how much of the row each topic then got, and ``counts`` is that times
the row's total. The models differ in their prior on a row's counts, which decides the
next weights. Each plain update raises the objective; momentum speeds that up, and a
step where it overshoots is taken back.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np

from sklearn_odisc._blocks import claim_cores
from sklearn_odisc._matrices import row_sums
from sklearn_odisc.cluster._count_blocks import CountBlock

# Floors that let a small value grow again, and keep float32 products normal numbers.
MIN_SHARE = 1e-9
MIN_WORD_PROBABILITY = 1e-12
MIN_WORD_COUNT = 1e-20
# A row's inference stops once no share moves by more than this in a step.
SHARE_TOLERANCE = 1e-3
MAX_INFERENCE_STEPS = 200
# Steps between switches, and over which gains are judged: one step may be short.
STRETCH = 4
# Momentum changes no value by more than this factor in one step.
MAX_MOMENTUM_FACTOR = 3
# At this rate the blur is gone by the time that a fit would stop anyway.
BLUR_DECAY = 0.8
# A topic holds many more values than a row of shares, and needs less blur.
TOPIC_BLUR_RATIO = 0.1


class Prior:
    """No prior at all, which makes the model PLSA. The other models extend it."""

    # Whether a topic can be switched off in a row. Its share there is then zero.
    has_switches = False
    # How far the first step blurs the shares; later ones blur less and less. It frees
    # values that fell to nearly zero too early, and halves the steps that PLSA needs.
    blur = 0.4

    def weights(self, shares: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Return the topics' weights in each row, up to a factor for the row."""
        return shares

    def log_evidence(self, counts: np.ndarray) -> np.ndarray:
        """Return the log probability of a sequence of topics with each row's counts."""
        return np.vecdot(counts, np.log(np.maximum(normalized(counts), MIN_SHARE)))

    def expected_amounts(self, counts: np.ndarray) -> np.ndarray:
        """Return the posterior mean of each topic's amount in each row."""
        return counts

    def refitted(self, counts: np.ndarray) -> Self:
        """Return the prior of this family that suits the counts best."""
        return self

    def log_hyperprior(self) -> float:
        """Return the term of the objective that regularises ``refitted``."""
        return 0.0

    def switch(
        self,
        block: CountBlock,
        shares: np.ndarray,
        topics: np.ndarray,
        rows: np.ndarray,
    ) -> np.ndarray:
        """Return the shares after switching topics on or off in the given rows."""
        return shares


class TopicFit(NamedTuple):
    """The topics, the prior, and the objective per count after each step."""

    topics: np.ndarray
    prior: Prior
    objectives: np.ndarray
    converged: bool


def normalized(values: np.ndarray) -> np.ndarray:
    """Scale each row to sum to one."""
    return values / row_sums(values)[:, None]


def row_weights(prior: Prior, shares: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return weights that sum to one, and are zero only where the share is."""
    weights = prior.weights(shares, totals).astype(shares.dtype, copy=False)
    return _floored(normalized(weights), shares)


def _floored(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.maximum(values, MIN_SHARE) * (shares > 0)


def row_bounds(
    prior: Prior,
    shares: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    mean_log_rates: np.ndarray,
) -> np.ndarray:
    """Return the variational lower bound on the log probability of each row's words."""
    mean_log_weights = np.vecdot(shares, np.log(np.maximum(weights, MIN_SHARE)))
    evidence = prior.log_evidence(shares * totals[:, None])
    return totals * (mean_log_rates - mean_log_weights) + evidence


def _extrapolated(new: np.ndarray, old: np.ndarray, n_steps: int) -> np.ndarray:
    """Carry on past ``new``, by Nesterov's schedule. Factors keep values positive."""
    factors = new / np.maximum(old, MIN_WORD_PROBABILITY)
    np.clip(factors, 1 / MAX_MOMENTUM_FACTOR, MAX_MOMENTUM_FACTOR, out=factors)
    factors **= n_steps / (n_steps + 2)
    return normalized(np.multiply(new, factors, out=factors))


def blurred(values: np.ndarray, blur: float) -> np.ndarray:
    """Spread a part of each row evenly over it."""
    return (1 - blur) * values + blur / values.shape[1] if blur else values


class _Rows:
    """A block with its latest shares, and those of the step before."""

    def __init__(self, block: CountBlock, shares: np.ndarray) -> None:
        self.block, self.shares, self.old_shares = block, shares, shares.copy()

    def switch(self, prior: Prior, topics: np.ndarray, rows: np.ndarray) -> None:
        switched = prior.switch(self.block, self.shares, topics, rows)
        # A switch is no direction to carry on in.
        changed = (switched != self.shares).any(axis=1)
        self.shares, self.old_shares[changed] = switched, switched[changed]


def fit_topics(
    blocks: list[CountBlock],
    shares: np.ndarray,
    topics: np.ndarray,
    prior: Prior,
    *,
    smoothing: float,
    max_iter: int,
    tol: float,
) -> TopicFit:
    """Raise the rows' bounds plus ``smoothing * log(topics)``, from a given start."""
    totals = np.concatenate([block.totals for block in blocks])
    ends = np.cumsum([len(block.totals) for block in blocks])
    parts = list(map(_Rows, blocks, np.split(shares, ends[:-1])))
    old_topics = topics

    def update(streak: int, blur: float) -> tuple[float, Any, np.ndarray]:
        """Look ahead; return the objective there, and one plain update of it."""
        ahead = blurred(
            _extrapolated(topics, old_topics, streak), TOPIC_BLUR_RATIO * blur
        )

        def visit(part: _Rows) -> tuple[float, np.ndarray, np.ndarray]:
            block = part.block
            shares = blurred(_extrapolated(part.shares, part.old_shares, streak), blur)
            weights = row_weights(prior, shares, block.totals)
            means, slopes, topic_slopes = block.expectations(weights, ahead)
            bound = row_bounds(prior, shares, block.totals, weights, means).sum()
            return bound, normalized(_floored(weights * slopes, shares)), topic_slopes

        bounds, new_shares, slopes = zip(*pool.map(visit, parts), strict=True)
        objective = sum(bounds) + prior.log_hyperprior()
        objective += smoothing * float(np.log(ahead).sum(dtype=np.float64))
        word_counts = ahead * sum(slopes[1:], slopes[0]) + (smoothing + MIN_WORD_COUNT)
        new_topics = np.maximum(normalized(word_counts), MIN_WORD_PROBABILITY)
        return objective / totals.sum(), new_shares, new_topics

    def switch(part: _Rows) -> None:
        part.switch(prior, topics, np.arange(len(part.shares)))

    objectives: list[float] = []
    streak, switching, first_step = 0, False, 0
    # Steps take milliseconds, so one pool of threads serves them all.
    with claim_cores() as n_threads, ThreadPoolExecutor(n_threads) as pool:
        for step in range(max_iter):
            if switching:
                shares = np.concatenate([part.shares for part in parts])
                prior = prior.refitted(shares * totals[:, None])
                if (step - first_step) % STRETCH == 0:
                    list(pool.map(switch, parts))
            objective, new_shares, new_topics = update(
                streak, prior.blur * BLUR_DECAY**step
            )
            if objectives and objective < objectives[-1]:
                streak = 0
                objective, new_shares, new_topics = update(streak, 0)
            streak += 1
            for part, shares in zip(parts, new_shares, strict=True):
                part.old_shares, part.shares = part.shares, shares
            old_topics, topics = topics, new_topics
            objectives.append(objective)
            if step - first_step < STRETCH:
                continue
            gain = (objective - objectives[-1 - STRETCH]) / STRETCH
            if prior.has_switches and not switching:
                # Switches wait for the topics to settle, or would freeze them half formed.
                if gain < 2 * tol:
                    switching, first_step = True, step + 1
            elif gain < tol:
                return TopicFit(topics, prior, np.array(objectives), converged=True)
    return TopicFit(topics, prior, np.array(objectives), converged=False)


def infer_shares(block: CountBlock, topics: np.ndarray, prior: Prior) -> np.ndarray:
    """Fit each row's shares to fixed topics. Every row stops on its own."""
    totals = block.totals
    part = _Rows(
        block, np.full((len(totals), len(topics)), 1 / len(topics), topics.dtype)
    )
    rows = np.arange(len(totals))
    for step in range(1, MAX_INFERENCE_STEPS + 1):
        shares = part.shares[rows]
        ahead = _extrapolated(shares, part.old_shares[rows], step - 1)
        weights = row_weights(prior, ahead, totals[rows])
        slopes = block.slopes(weights, topics, rows)
        part.old_shares[rows] = shares
        part.shares[rows] = normalized(_floored(weights * slopes, shares))
        if prior.has_switches:
            # The first stretch is too early to tell which topics a row needs.
            if step % STRETCH or step == STRETCH:
                continue
            part.switch(prior, topics, rows)
        rows = rows[np.abs(part.shares[rows] - shares).max(axis=1) > SHARE_TOLERANCE]
        if not len(rows):
            break
    return part.shares
