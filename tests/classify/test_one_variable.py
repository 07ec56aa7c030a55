"""The gallery's formula for the error in one variable, against simulation."""

import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize("variances", [(1, 1), (4, 0.25)])
@pytest.mark.parametrize("sizes", [(2, 4), (3, 3), (4, 2)])
def test_the_formula_agrees_with_simulation(sizes, variances):
    pytest.importorskip("matplotlib")
    path = Path(__file__).parents[2] / "examples" / "plot_han_one_variable.py"
    example = runpy.run_path(str(path))
    exact = example["exact_errors"](sizes, variances)
    assert example["simulated_errors"](sizes, variances) == pytest.approx(
        exact, abs=3e-3
    )
    assert exact[0] <= exact[1] + 1e-12
