"""Multivariate t densities, one per class, and the paper's choice of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from sklearn_odisc.classify._classes import Classes
from sklearn_odisc.classify._frame import Points
from sklearn_odisc.classify._quadratic import Form, QuadraticForms, Spectrum


def t_log_density(
    distances: np.ndarray,
    log_determinants: np.ndarray,
    dof: np.ndarray | float,
    n_features: int,
) -> np.ndarray:
    """Evaluate a multivariate t, less the terms in :func:`t_log_normalizer`.

    ``distances`` are d' A⁻¹ d, and ``log_determinants`` ln|A|, for A = dof × shape.
    """
    return -0.5 * ((dof + n_features) * np.log1p(distances) + log_determinants)


def t_log_normalizer(dof: np.ndarray, n_features: int) -> np.ndarray:
    """Compute the terms of a t's log density that depend only on ``dof``."""
    gammas = gammaln((dof + n_features) / 2) - gammaln(dof / 2)
    return gammas - n_features / 2 * np.log(np.pi)


@dataclass(frozen=True)
class StudentModel:
    """A t for each class. Its log density is scaled and shifted into a score."""

    forms: QuadraticForms
    log_determinants: np.ndarray
    dof: np.ndarray
    n_features: int
    temperature: float
    intercepts: np.ndarray

    def __call__(self, points: Points) -> np.ndarray:
        """Compute the (n_rows, n_classes) scores, without the class priors."""
        log_density = t_log_density(
            self.forms(points), self.log_determinants, self.dof, self.n_features
        )
        return log_density / self.temperature + self.intercepts


def invert_scatter(
    spectrum: Spectrum, floor: float, n_features: int
) -> tuple[Form, float]:
    """Invert A = scatter + floor × I. Return the form of A⁻¹, and ln|A|."""
    values = spectrum.values + floor
    n_other = n_features - len(values)
    # At full rank nothing is subtracted from |d|², so even a floor of 0 is exact.
    elsewhere = 1 / floor if n_other else 0.0
    log_determinant = np.log(values).sum() + (n_other and n_other * np.log(floor))
    return Form(spectrum.vectors, 1 / values, elsewhere), log_determinant


def mean_variance(classes: Classes) -> float:
    """Compute the paper's σ²: the mean eigenvalue of S, averaged over classes."""
    variances = classes.scatter_traces() / classes.sizes / classes.n_features
    return classes.usable_variance(float(variances.mean()))


def paper_model(
    classes: Classes,
    spectra: list[Spectrum],
    strengths: np.ndarray,
    n_components: int | None,
    normalized: bool,
) -> StudentModel:
    """Build equation 4, or equation 5 if ``n_components`` is given: scores are -g/2.

    With T = N + N₀, the matrix T × S_N is the scatter plus N₀σ²I.
    """
    n_features = classes.n_features
    floors = strengths * mean_variance(classes)
    inverses = [
        invert_scatter(spectrum.top(n_components), floor, n_features)
        for spectrum, floor in zip(spectra, floors, strict=True)
    ]
    forms, log_determinants = zip(*inverses, strict=True)
    totals = classes.sizes + strengths
    dof = totals - n_features + 1
    log_unit = np.log(classes.frame.unit)
    if normalized:
        intercepts = t_log_normalizer(dof, n_features) - n_features * log_unit
    else:
        # Of ln|T S_N|, the printed rule keeps only the top eigenvalues of S_N.
        n_kept = n_components or n_features
        intercepts = n_kept * (np.log(totals) / 2 - log_unit)
        if n_kept < n_features:
            intercepts += (n_features - n_kept) * np.log(floors) / 2
    return StudentModel(
        QuadraticForms.stack(classes.means, list(forms)),
        np.array(log_determinants),
        dof,
        n_features,
        1.0,
        intercepts,
    )
