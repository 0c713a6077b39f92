"""GRI-Mech 3.0 is read from Cantera's own package."""

import random
from pathlib import Path

import numpy as np
import pytest

import dftcal
from dftcal.fragments.adjacency import from_adjacency, to_adjacency
from dftcal.fragments.identity import compute_identity
from dftcal.mechanisms.mechanism_patch import patch_mechanism
from dftcal.mechanisms.reading import read_mechanism, read_structures

ct = pytest.importorskip("cantera")
pytest.importorskip("tblite")
DATA = Path(ct.__file__).with_name("data")
FORMATS = {"cantera": "thermo.yaml", "chemkin": "thermo.dat", "rmg": "thermo.py"}


@pytest.fixture(scope="module")
def texts(root):
    names = ("water", "methane", "methanol", "methyl", "hydrogen")
    jobs = [root / "examples" / f"{name}.json" for name in names]
    return {to: dftcal.export(jobs, to).text for to in FORMATS}


def insert_error(text, path, name, shifts):
    """Write a file in which one species has these errors in H and S."""
    path.write_text(text)
    mechanism = read_mechanism(path)
    index = [entry.name for entry in mechanism.entries].index(name)
    thermo = mechanism.entries[index].thermo.shift_values(*shifts)
    path.write_bytes(patch_mechanism(mechanism, {index: thermo}).sources[0].encode())
    return path


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("shifts", [(15, 0), (0, 0.015)])
def test_an_error_is_found_and_only_it_is_replaced(to, shifts, texts, records, tmp_path):
    path = insert_error(texts[to], tmp_path / FORMATS[to], "methanol", shifts)
    result = dftcal.audit(path, records=records)
    assert [row.status for row in result] == ["suspect", *["ok"] * 4]
    assert result[0].name == "methanol"
    new = tmp_path / "new"
    assert result.update(new).replaced == ["methanol"]
    patched_rows = {row.name: row for row in dftcal.audit(new, records=records)}
    assert patched_rows["methanol"].enthalpy_mechanism == pytest.approx(-200.9, abs=0.4)
    assert patched_rows["methanol"].entropy_mechanism == pytest.approx(239.9, abs=1.5)
    before, after = (file.read_text().splitlines() for file in (path, new))
    assert len(before) == len(after)
    assert 0 < sum(a != b for a, b in zip(before, after, strict=True)) <= 3


def test_gri_mech_has_the_known_faults(records, tmp_path, run):
    new = tmp_path / "new.yaml"
    result = run(
        "audit", DATA / "gri30.yaml", "--update", new, "--records", records, "--format", "csv"
    )
    rows = {row["name"]: row for row in result.rows}
    assert result.status == 1
    # ATcT has 185.96 for NH2 and 91.12 for NO, where GRI-Mech has 192.0 and 91.27.
    assert (rows["NH2"]["status"], rows["NO"]["status"]) == ("suspect", "ok")
    assert [name for name, row in rows.items() if row["status"] == "refused"] == ["C3H7"]
    assert rows["CH2(S)"]["smiles"] == "[CH2]"
    old, patched = ct.Solution("gri30.yaml"), ct.Solution(new)
    assert patched.n_reactions == old.n_reactions
    assert patched.species("NH2").thermo.h(298.15) / 1e6 == pytest.approx(186.0, abs=0.3)
    old.TP = patched.TP = 1000, 1e5
    ratios = patched.equilibrium_constants / old.equilibrium_constants
    worst = np.abs(np.log(ratios)).argmax()
    assert f"is {ratios[worst]:.3g} times what it was" in result.err
    comments = [
        line
        for line in (DATA / "gri30.yaml").read_text().splitlines()
        if "#" in line or "note:" in line
    ]
    assert set(comments) <= set(new.read_text().splitlines())


def test_named_species_are_replaced_and_line_endings_preserved(records, tmp_path):
    (path := tmp_path / "h2o2.yaml").write_bytes(
        (DATA / "h2o2.yaml").read_bytes().replace(b"\n", b"\r\n")
    )
    result = dftcal.audit(path, records=records)
    new = tmp_path / "new.yaml"
    assert result.update(new, ["H2O2"]).replaced == ["H2O2"]
    assert new.read_bytes().count(b"\n") == new.read_bytes().count(b"\r\n")
    assert ct.Solution(new).species("H2O2").thermo.h(298.15) / 1e6 == pytest.approx(-135.5, abs=0.3)
    with pytest.raises(dftcal.DftcalError, match="no value for a species 'XY'"):
        result.update(new, ["XY"])


def test_solutions_are_drawn_from_the_covariance(records):
    result = dftcal.audit(DATA / "h2o2.yaml", records=records)
    index = result.species.smiles.index("OO")
    solutions = list(result.solutions(200))
    values = [gas.species("H2O2").thermo.s(298.15) / 1e6 for gas in solutions]
    width = result.species.compute_half_widths("entropy", 0.8)[index]
    assert np.ptp(np.quantile(values, [0.1, 0.9])) == pytest.approx(2 * width, rel=0.3)
    assert solutions[0].n_reactions == ct.Solution("h2o2.yaml").n_reactions


def test_a_jump_and_a_negative_heat_capacity_are_found(texts, records, tmp_path):
    (path := tmp_path / "thermo.yaml").write_text(texts["cantera"])
    mechanism = read_mechanism(path)
    water, methane = (entry.thermo.shift_values(0, 0) for entry in mechanism.entries[:2])
    water.terms[1, 5] += 600
    methane.terms[1, 4] -= 1e-12
    path.write_bytes(patch_mechanism(mechanism, {0: water, 1: methane}).sources[0].encode())
    result = dftcal.audit(path, records=records)
    messages = {row.name: row.message for row in result}
    assert "jumps at 1000 K: H by 5.0 kJ/mol" in messages["water"]
    assert "below that of an atom" in messages["methane"]
    result.update(output := tmp_path / "new.yaml")
    assert {row.status for row in dftcal.audit(output, records=records)} == {"ok"}


def test_a_users_job_comes_before_compute(root, texts, tmp_path):
    (path := tmp_path / "thermo.py").write_text(texts["rmg"])
    result = dftcal.audit(path, inputs=root / "examples", records=tmp_path / "jobs")
    assert {estimate.level for estimate in result.species.estimates} == {"B3LYP-D3(BJ)/def2-TZVP"}
    assert not (tmp_path / "jobs").exists()


DICTIONARY = """// typed by hand
CH2(S)
1 C u0 p1 c0 {2,S} {3,S}
2 H u0 p0 c0 {1,S}
3 H u0 p0 c0 {1,S}

old_ethyl
1 C 0 {2,S}
2 C 1 {1,S}

CO
1 C u0 p1 c-1 {2,T}
2 O u0 p1 c+1 {1,T}
"""


def test_structures_from_a_dictionary_and_from_tables(tmp_path):
    (tmp_path / "dictionary.txt").write_text(DICTIONARY)
    (tmp_path / "a.csv").write_text(
        "Title\n\nSpecies;SMILES;Multiplicity\nCH2(S);[CH2];1\nold_ethyl;C[CH2];2\nCO;[C-]#[O+];1\n"
    )
    first, second = (read_structures(tmp_path / name) for name in ("dictionary.txt", "a.csv"))
    assert {k: compute_identity(v) for k, v in first.items()} == {
        k: compute_identity(v) for k, v in second.items()
    }


@pytest.mark.parametrize(
    ("smiles", "multiplicity"),
    [
        ("[CH2]", 1),
        ("[CH2]", 3),
        ("O=O", 3),
        ("O=O", 1),
        ("[NH4+]", 1),
        ("c1ccccc1[O]", 2),
        ("[C]", 3),
        ("[CH]", 2),
        ("C[N+](=O)[O-]", 1),
        ("[Ar]", 1),
    ],
)
def test_adjacency_lists_round_trip(smiles, multiplicity):
    species = dftcal.to_species(smiles, multiplicity=multiplicity)
    assert compute_identity(from_adjacency(to_adjacency(species))) == compute_identity(species)


def test_no_file_runs_code(texts, tmp_path):
    (path := tmp_path / "a.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{texts['rmg']}")
    assert len(read_mechanism(path).entries) == 5
    assert not (tmp_path / "ran").exists()
    path.write_text(texts["cantera"] + "extensions:\n- {type: python, name: made_up}\n")
    with pytest.raises(dftcal.DftcalError, match="would run code"):
        read_mechanism(path)


@pytest.mark.parametrize("to", [*FORMATS, "dictionary"])
def test_a_damaged_file_gives_a_message_or_complete_species(to, texts, tmp_path):
    text, generator = texts.get(to, DICTIONARY), random.Random(0)
    read = read_structures if to == "dictionary" else read_mechanism
    truncations = [text[:end] for end in np.linspace(0, len(text), 200, dtype=int)]
    indices = (generator.randrange(len(text)) for _ in range(150))
    mutations = [
        text[:index] + generator.choice("0-,{}[]'\"\n x#") + text[index + 1 :] for index in indices
    ]
    outcomes = set()
    for damaged in truncations + mutations:
        (path := tmp_path / "damaged").write_text(damaged)
        try:
            outcomes.add(bool(read(path)))
        except dftcal.DftcalError as error:
            outcomes.add(str(error).startswith(str(path)) and "refused")
    assert outcomes == {True, "refused"}
