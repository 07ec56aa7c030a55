"""Find every public estimator, and run scikit-learn's checks on it."""

import importlib
import inspect
import pkgutil

import pytest
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.utils.estimator_checks import check_estimator

import sklearn_odisc


def public_estimators():
    for module_info in pkgutil.iter_modules(sklearn_odisc.__path__):
        if module_info.name.startswith("_"):
            continue
        module = importlib.import_module(f"sklearn_odisc.{module_info.name}")
        for _, member in inspect.getmembers(module, inspect.isclass):
            if issubclass(member, BaseEstimator) and member.__module__.startswith(
                "sklearn_odisc"
            ):
                yield member


def construct(estimator_class):
    if "estimator" in inspect.signature(estimator_class).parameters:
        return estimator_class(KMeans(6, n_init=2, random_state=0))
    return estimator_class()


# The checks provoke warnings on purpose, and warn of those that they skip.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator_class", list(public_estimators()), ids=lambda cls: cls.__name__
)
def test_passes_scikit_learn_checks(estimator_class):
    results = check_estimator(construct(estimator_class), on_fail=None)
    failures = {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] not in ("passed", "skipped")
    }
    assert not failures
