from pathlib import Path

import pytest

from dftcal.core.level import Level
from dftcal.readers import bases, nwchem, psi4

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "outputs"
MIXED = [("*", "aug-cc-pVTZ"), ("H", "cc-pVTZ")]


def build_level(numbers, declared, job_text=""):
    basis, settings = bases.name_basis(numbers, declared, job_text)
    return Level("HF", basis, tuple(settings))


def test_one_name_for_all_elements_is_that_basis():
    assert build_level((8, 1), [("O", "def2-svp"), ("H", "Def2SVP")]) == Level("HF", "def2-SVP")
    assert build_level((8, 1), [("O", "def2-svp")]) != Level("HF", "def2-SVP")


def test_the_jobs_of_one_template_join_into_one_level():
    joined_level = build_level((1, 1), MIXED).merge_potentials(build_level((8, 8), MIXED))
    assert Level.parse(str(joined_level)).covers(build_level((8, 1, 1), MIXED))
    assert not joined_level.covers(build_level((8, 1, 1), [("*", "aug-cc-pVTZ"), ("H", "cc-pVDZ")]))
    assert not joined_level.covers(build_level((7, 1), MIXED))


def test_a_basis_that_differs_among_an_elements_atoms_matches_nothing():
    first, second = (
        build_level((1, 1), [("H1", "sto-3g"), ("H2", "3-21g")], text) for text in "ab"
    )
    assert first != second
    assert not first.covers(first)
    assert not build_level((1,), MIXED).covers(Level("HF", "gen"))


def test_a_fingerprint_follows_the_numbers_and_not_their_format():
    assert bases.compute_fingerprint("S 1\n 0.4D+00 1.0") == bases.compute_fingerprint(
        "s  1  .400 1"
    )
    assert bases.compute_fingerprint("S 1 0.4 1.0") != bases.compute_fingerprint("S 1 0.41 1.0")
    assert bases.compute_fingerprint("S 1 0.4 1.0") != bases.compute_fingerprint("P 1 0.4 1.0")


@pytest.mark.parametrize(("reader", "directory"), [(psi4, "psi4"), (nwchem, "nwchem")])
def test_real_jobs(reader, directory):
    mixed, typed = (
        reader.read(DATA_DIRECTORY / directory / f"water_{n}.out.gz")[0] for n in ("mixed", "typed")
    )
    assert {"H: sto-3g", "O: 6-31G"} <= set(mixed.level.settings)
    assert typed.level.covers(typed.level)
    assert not typed.level.covers(mixed.level)
