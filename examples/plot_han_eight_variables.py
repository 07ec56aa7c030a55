"""
The t rule in eight variables
=============================

The second experiment of Han et al. Two Gaussian classes share 40 training rows, and
are equally likely at test time. With barely more rows than variables, a class's sample
covariance is nearly singular, and the plug-in rule (QDA) trusts it. The t rule does
not, even with no prior; our self-tuning default adds one.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from sklearn_odisc.classify import BayesianTClassifier
from sklearn_odisc.datasets import make_i_lambda

rules = {
    "plug-in rule (eq 8)": QuadraticDiscriminantAnalysis(priors=[0.5, 0.5], tol=0),
    "t rule, no prior (eq 4)": BayesianTClassifier(
        "isotropic", prior_strength=0, priors="uniform"
    ),
    "self-tuning default": BayesianTClassifier(priors="uniform"),
}
sizes, n_draws = [9, 11, 15, 20, 25, 29, 31], 20
test = make_i_lambda(4000, random_state=0)

rng = np.random.RandomState(1)
draws = [
    [make_i_lambda((n, 40 - n), random_state=rng) for _ in range(n_draws)]
    for n in sizes
]

# %%
# Bands are one standard error of the mean over the draws.
fig, ax = plt.subplots(figsize=(6.5, 4), layout="constrained")
for name, rule in rules.items():
    accuracy = [[rule.fit(*draw).score(*test) for draw in same] for same in draws]
    errors = 100 * (1 - np.array(accuracy))
    mean, margin = errors.mean(axis=1), errors.std(axis=1) / np.sqrt(n_draws)
    ax.plot(sizes, mean, "o-", label=name)
    ax.fill_between(sizes, mean - margin, mean + margin, alpha=0.2)
ax.axhline(1.8, color="grey", linestyle=":", label="Bayes error")
ax.set(xlabel="Rows in the first class, of 40", ylabel="Error (%)", ylim=(0, None))
ax.legend()
plt.show()
