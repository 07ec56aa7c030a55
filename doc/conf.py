"""Sphinx settings for the manual."""

import sklearn_odisc

project = "sklearn-odisc"
release = sklearn_odisc.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]

html_theme = "furo"
html_title = project
html_show_copyright = False

autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "backreferences_dir": "generated/backreferences",
    "download_all_examples": False,
    "abort_on_example_error": True,
}

# Inherited methods cite labels in scikit-learn's manual, and this one builds offline.
suppress_warnings = ["ref.ref", "ref.term"]
