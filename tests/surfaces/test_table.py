"""Tables of adsorbates, with invented energies."""

import json

import pytest
from scipy import constants

from dftcal.core.errors import InputError
from dftcal.surfaces.table import read_adsorbates

MODES = [70.0, 80.0, 370.0, 380.0, 440.0, 2020.0]
EV = constants.e * constants.N_A / 1000  # kJ/mol
TERAHERTZ = 1e10 / constants.c  # 1/cm
MILLI_EV = constants.e / 1000 / (constants.h * constants.c * 100)  # 1/cm


@pytest.fixture
def write_table(tmp_path):
    def write(*lines):
        (path := tmp_path / "table.csv").write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


@pytest.mark.parametrize(
    ("header", "factor"),
    [
        *[(f"frequencies{unit}", 1) for unit in ("", " (cm-1)", " / cm⁻¹", " [1/cm]", "_cm^-1")],
        *[(f"frequencies{unit}", TERAHERTZ) for unit in (" / THz", "/THz", " in THz", " (THz)")],
        *[(header, MILLI_EV) for header in ("Freq. [meV]", "frequencies_meV", "Modes (meV)")],
        ("Vibrational frequencies (eV)", 1000 * MILLI_EV),
        ("omega (THz)", TERAHERTZ),
    ],
)
def test_frequency_units(write_table, header, factor):
    cell = " ".join(f"{mode / factor:.6e}" for mode in MODES)
    (adsorbate,) = read_adsorbates(write_table(f"name,energy,{header}", "slab,0,", f"CO,-1,{cell}"))
    assert adsorbate.frequencies == pytest.approx(MODES, rel=1e-5)


@pytest.mark.parametrize(
    ("header", "factor"),
    [
        ("energy", EV),
        ("energy (meV)", EV / 1000),
        ("Energy / Ry", 13.605693 * EV),
        ("total_energy_Ry", 13.605693 * EV),
        ("energy [Ha]", 27.211386 * EV),
        ("energy in kJ/mol", 1),
    ],
)
def test_energy_units(write_table, header, factor):
    (adsorbate,) = read_adsorbates(write_table(f"name,{header}", "slab,-2", "CO,-3"))
    assert adsorbate.energy == pytest.approx(-factor, rel=1e-6)


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("energy (furlong),frequencies", "'furlong' is not an energy unit"),
        ("energy / J,frequencies", "energy"),
        ("energy,frequencies (K)", "'K' is not a unit of frequency"),
        ("energy,frequencies / rad/s", "not a unit of frequency"),
        ("energy,freq1,freq2", "one cell"),
    ],
)
def test_an_unknown_unit_is_refused(write_table, header, cause):
    with pytest.raises(InputError, match=cause):
        read_adsorbates(write_table(f"name,{header}", "slab,-2", "CO,-3,1"))


def test_isomers_get_distinct_formulas(write_table, export_surfaces, sum_references):
    from ase.symbols import string2symbols

    names = ["XCH2XO", "CH2OX", "XCHOH", "formaldehyde", "hydroxycarbene"]
    rows = [f"{name},CH2O,{sum_references('CHHO') - 0.1 * i}" for i, name in enumerate(names)]
    result = export_surfaces(surfaces=write_table("name,formula,energy", "slab,,0", *rows))
    assert [float(row[3]) for row in result.rows] == pytest.approx([0, -0.1, -0.2, -0.3, -0.4])
    assert all(sorted(string2symbols(row[2])) == list("CHHO") for row in result.rows)
    assert [row[5].rpartition("; ")[2] for row in result.rows] == names


def test_facets_sizes_and_levels_have_their_own_slabs(write_table, export_surfaces, sum_references):
    energy = sum_references("CO")
    table = write_table(
        "name,energy,facet,site,supercell,functional",
        *(f"slab,{-10 * n},111,,{n}x{n},RPBE" for n in (2, 3)),
        *(f"CO,{energy - 10.5 * n},111,top,{n}x{n},RPBE" for n in (2, 3)),
        "slab,-21,111,,2x2,PBE",
        f"CO,{energy - 23},111,top,2x2,PBE",
        f"CO,{energy - 21},100,top,2x2,RPBE",
    )
    result = export_surfaces(surfaces=table)
    assert result.energies == {("111_2x2", "CO"): -1.0, ("111_3x3", "CO"): -1.5}
    assert ["at PBE" in result.refused[0], "'slab'" in result.refused[1]] == [True, True]
    assert not export_surfaces(surfaces=table, where={"functional": "RPBE", "facet": 111}).refused


def test_a_bad_row_costs_only_itself(write_table, export_surfaces, sum_references):
    energy = sum_references("CO")
    table = write_table(
        "name,formula,energy,frequencies",
        "slab,,-60,",
        f'CO,,{energy - 61},"{MODES}"',
        "OC,,-1.0,",  # an adsorption energy in place of a total energy
        f"XCOH,CO,{energy - 61},",
        f"OC,,{energy - 61},9 10 46 47 55 250",  # meV
    )
    result = export_surfaces(surfaces=table)
    assert [json.loads(row[4]) for row in result.rows] == [MODES]
    for fault, cause in zip(result.refused, ("implausible", "spells COH", "cm-1"), strict=True):
        assert cause in fault
