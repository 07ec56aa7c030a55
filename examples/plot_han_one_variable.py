"""
The t rule in one variable
==========================

The first experiment of Han et al. Two classes share six training rows. The plug-in
rule takes each class's sample variance for the truth; the t rule allows for the doubt
in it, which is greater for the class with fewer rows.

The sample means (-1 and 1) and variances are held fixed, and test points come from the
t densities themselves. So **the t rule wins by construction**: the plot shows how much
the plug-in rule gives away, and is no evidence that the model suits real data.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import optimize, stats

from sklearn_odisc.classify import BayesianTClassifier

MEANS = np.array([-1.0, 1.0])


def exact_errors(sizes, variances):
    """Give the error of the t rule and of the plug-in rule, with equal priors.

    Between two crossings of a rule's densities, one class loses all of its mass.
    """
    scales = np.sqrt(variances)
    truth = stats.t(sizes, MEANS, scales)
    grid = np.sinh(np.linspace(-12, 12, 2000))
    errors = []
    for rule in [truth, stats.norm(MEANS, scales)]:

        def log_odds(x, rule=rule):
            return rule.logpdf(np.asarray(x)[..., None]) @ [-1, 1]

        second_wins = log_odds(grid) > 0
        changes = np.flatnonzero(np.diff(second_wins))
        crossings = [optimize.brentq(log_odds, grid[i], grid[i + 1]) for i in changes]
        edges = np.array([-np.inf, *crossings, np.inf])
        masses = np.diff(truth.cdf(edges[:, None]), axis=0)
        second_wins = second_wins[[*changes, -1]]
        errors.append(np.where(second_wins, masses[:, 0], masses[:, 1]).sum() / 2)
    return errors


def simulated_errors(sizes, variances, n_points=500_000):
    """Count both rules' mistakes, after fitting rows that have the given moments."""
    scales = np.sqrt(variances)
    y = np.repeat([0, 1], sizes)
    X = MEANS[y] + scales[y] * np.concatenate([stats.zscore(range(n)) for n in sizes])
    model = BayesianTClassifier("isotropic", prior_strength=0, priors="uniform")
    model.fit(X[:, None], y)

    truth = np.arange(n_points) % 2
    noise = np.random.default_rng(0).standard_t(np.asarray(sizes)[truth])
    points = (MEANS[truth] + scales[truth] * noise)[:, None]
    plug_in = stats.norm(MEANS, scales).logpdf(points).argmax(axis=1)
    return [np.mean(model.predict(points) != truth), np.mean(plug_in != truth)]


# %%
# Lines are the formula. Dots are simulations, which need two rows in each class to
# have a variance.
if __name__ == "__main__":
    fig, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
    for ax, variances in zip(axes, [(1, 1), (4, 0.25)], strict=True):
        sizes = np.linspace(1, 5, 17)
        exact = 100 * np.array([exact_errors((n, 6 - n), variances) for n in sizes])
        counted = [simulated_errors((n, 6 - n), variances) for n in (2, 3, 4)]
        for rule, name in enumerate(["t rule", "plug-in rule"]):
            ax.plot(sizes, exact[:, rule], color=f"C{rule}", label=name)
            ax.plot((2, 3, 4), 100 * np.array(counted)[:, rule], f"oC{rule}")
        ax.set(
            title="Variances {} and {}".format(*variances),
            xlabel="Rows in the first class, of 6",
            xticks=range(1, 6),
        )
    axes[0].set_ylabel("Error (%)")
    axes[0].legend()
    plt.show()
