"""CITATION.cff describes this release."""

from pathlib import Path

import yaml

import dftcal


def test_the_citation_names_the_package_version():
    citation = yaml.safe_load((Path(__file__).parents[1] / "CITATION.cff").read_bytes())
    assert citation["version"] == dftcal.__version__
