import pytest

from dftcal.readers import common, orca
from dftcal.readers.orca.level import build_input_level, classify_input, find_input_fault

WATER = "orca/water_b3lyp"


@pytest.mark.parametrize(
    ("deck", "expected"),
    [
        ("! B3LYP D3 def2-TZVP", "B3LYP-D3(BJ)/def2-TZVP [VWN5]"),
        ("! B3LYP-D3BJ def2-TZVP", "B3LYP-D3(BJ)/def2-TZVP [VWN5]"),
        ("! B3LYP/G D3BJ def2-TZVP def2/J RIJCOSX TightSCF DefGrid3", "B3LYP-D3(BJ)/def2-TZVP"),
        ("! PBE0 D3ZERO\n! def2-TZVP Opt Freq PAL8", "PBE0-D3/def2-TZVP"),
        ("! B97-D3 def2-TZVP", "B97-D3(BJ)/def2-TZVP"),
        ("! B97 D3BJ def2-TZVP", "B97-D3(BJ)/def2-TZVP [added dispersion]"),
        ("! wB97X-D3 def2-TZVP", "wB97X-D3/def2-TZVP"),
        ("! RI-B2PLYP D3BJ def2-TZVP def2-TZVP/C", "B2PLYP-D3(BJ)/def2-TZVP"),
        ("! B2PLYP def2-TZVP NoFrozenCore", "B2PLYP/def2-TZVP [all-electron]"),
        ("! MP2 cc-pVDZ\n%method FrozenCore FC_NONE end", "MP2/cc-pVDZ [all-electron]"),
        ("! PBE0 D3BJ ABC def2-TZVP", "PBE0-D3(BJ)/def2-TZVP [abc]"),
        ("! PBE0 def2-TZVP(-f)", "PBE0/def2-TZVP(-F)"),
        ("! PBE0 ZORA def2-TZVP gCP(DFT/TZ)", "PBE0/def2-TZVP [gCP; relativistic]"),
        ("! PBE0 def2-TZVP\n%method\n ScalHFX 0.3\nend", "PBE0/def2-TZVP [scalhfx 0.3]"),
        ("! PBE0 def2-TZVP\n%method\n IntAcc 5.0\nend\n%scf MaxIter 9 end", "PBE0/def2-TZVP"),
        ("! PBE0 def2-TZVP\n%scf EField 0,0,1 end", "PBE0/def2-TZVP [efield 0,0,1]"),
        ("! PBE0 def2-TZVP\n%tddft iroot 1 end", "PBE0/def2-TZVP [tddft]"),
        (
            '! PBE0 def2-TZVP\n%basis NewGTO O "def2-SVP" end end',
            "PBE0/gen [H: def2-TZVP; O: def2-SVP]",
        ),
        (
            '! PBE0 def2-TZVP\n%basis NewGTO 53 "def2-SVP" end end',
            "PBE0/gen [H: def2-TZVP; O: def2-TZVP]",
        ),
        ('! PBE0 def2-TZVP\n%basis NewAuxJGTO O "def2/J" end end', "PBE0/def2-TZVP"),
        ('! PBE0\n%basis Basis "def2-TZVP" AuxJ "def2/J" end', "PBE0/def2-TZVP"),
        ("! CCSD(T)-F12 cc-pVDZ-F12 cc-pVTZ-F12-CABS", "CCSD(T)-F12/cc-pvdz-f12"),
        ("! PBE0 def2-TZVP NoAutoTRAH NoMOPrint\n%sym SymThresh 0.01 end", "PBE0/def2-TZVP"),
        ("! XTB2 Opt", "GFN2-xTB"),
        ("! GFN2-xTB", "GFN2-xTB"),
        ("! XTB1", "GFN1-xTB"),
        ("! PM3", "PM3"),
        ("! BP86 def2-SVP", "BP86/def2-SVP [as in orca]"),
        ("! UHF def2-SVP", "HF/def2-SVP"),
        ("! r2SCAN-3c", "R2SCAN-3C"),
    ],
)
def test_levels(deck, expected):
    assert str(build_input_level([deck], "", "", 1, (8, 1, 1))) == expected


@pytest.mark.parametrize(
    ("deck", "fault"),
    [
        ("! PBE0 CPCM(water)", common.SOLVENT),
        ("! PBE0 SMD(water)", common.SOLVENT),
        ("%geom Constraints {C 0 C} end end", common.FROZEN),
        ("%freq Partial_Hess {0} end end", common.FROZEN),
        ("! QM/XTB BP86 def2-TZVP", common.LAYERED),
        ("! PBE0\n%tddft nroots 3 end", common.EXCITED),
        ('! PBE0 MORead\n%moinp "smd constraints.gbw"', ""),
    ],
)
def test_faults_in_the_input(deck, fault):
    assert find_input_fault(deck) == fault


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("ORCA TERMINATED NORMALLY", "", common.CUT_OFF),
        ("THE OPTIMIZATION HAS CONVERGED", "", common.NOT_OPTIMISED),
        ("-76.425912545290", "-76.425912545290 (SCF not fully converged!)", common.SCF_FAILED),
        ("0     1.008", "0     2.014", common.ISOTOPES),
        ("H     1.0000", "H     0.0000", common.GHOSTS),
    ],
)
def test_faults(edited_output, old, new, fault):
    (job,) = orca.read(edited_output(WATER, (old, new)))
    assert job.fault == fault


@pytest.mark.parametrize(
    ("deck", "kind"),
    [
        ("! PBE0 Opt\n%geom Scan B 0 1 = 1.0, 2.0, 5 end end", "scan"),
        ("! PBE0\n%paras R = 1, 2, 5 end", "scan"),
        ("! PBE0 OptTS Freq IRC", "saddle point"),
        ("! PBE0 NEB-TS", "saddle point"),
        ("! PBE0 ScanTS\n%geom Scan B 0 1 = 1.0, 2.0, 5 end end", "saddle point"),
        ("! PBE0 NEB-CI", "path"),
        ("! PBE0 IRC", "path"),
        ("! PBE0 MD", "path"),
        ('! PBE0 Opt MORead\n%moinp "irc.gbw"', "molecule"),
    ],
)
def test_kinds(deck, kind):
    assert classify_input(deck) == kind


@pytest.mark.parametrize(("bend", "kind"), [(" 1613.10", "molecule"), ("-1613.10", "saddle point")])
def test_frequencies_decide_what_a_saddle_search_found(edited_output, bend, kind):
    (job,) = orca.read(edited_output(WATER, ("! Opt", "! OptTS"), (" 1613.10", bend)))
    assert (job.kind, job.energy, job.frequencies[0]) == (kind, -76.425912545290, float(bend))


def test_spin(edited_output):
    assert orca.read(edited_output("orca/cl_atom"))[0].spin_squared == 0.752172


def test_xtb_has_no_basis_and_takes_the_geometry_of_the_input(edited_output):
    unprinted = ("CARTESIAN COORDINATES (A.U.)", ""), ("OPTIMIZATION CYCLE", "")
    (job,) = orca.read(edited_output(WATER, ("Opt NumFreq  B3LYP def2-TZVP", "XTB2"), *unprinted))
    assert (str(job.level), job.numbers, job.fault) == ("GFN2-xTB", (8, 1, 1), "")
    assert job.positions[1].tolist() == [0, 0.759337, 0.596043]


def test_an_unprinted_geometry_comes_from_the_hessian_with_these_frequencies(edited_output):
    (expected,) = orca.read(edited_output(WATER))
    path = edited_output(WATER, ("CARTESIAN COORDINATES (A.U.)", ""))

    def read_with_hessian(
        modes,
    ):  # written after the documented layout; this is not ORCA's own text
        rows = "".join(f" {index} {mode:.6f}\n" for index, mode in enumerate(modes))
        atoms = " O 15.999 0.0 0.0 0.0\n H 1.008 0.0 1.4 1.1\n H 1.008 0.0 -1.4 1.1\n"
        text = f"$orca_hessian_file\n$vibrational_frequencies\n3\n{rows}\n$atoms\n3\n{atoms}"
        path.with_name("job.hess").write_text(text)
        return orca.read(path)[0]

    job = read_with_hessian(expected.frequencies)
    assert (job.numbers, job.energy, job.fault) == ((8, 1, 1), -76.425912545290, "")
    assert job.positions[1, 1] == pytest.approx(1.4 * 0.529177, abs=1e-6)
    assert read_with_hessian(expected.frequencies + 1).numbers == ()


def test_scale_factor_is_undone(edited_output):
    (job,) = orca.read(edited_output(WATER, ("=  1.000000000 (al", "=  0.500000000 (al")))
    assert job.frequencies[0] == pytest.approx(2 * 1613.10)


def test_energy_must_be_the_one_in_the_thermochemistry(edited_output):
    (job,) = orca.read(edited_output(WATER, ("-76.42591254 Eh", "-76.52591254 Eh")))
    assert job.energy is None


def test_a_later_single_point_is_not_used(edited_output):
    path = edited_output(WATER, ("| 10> ", "| 10> $new_job\n| 10> ! PBE0 def2-SVP"))
    head, mark, body = path.read_text().partition("****END OF INPUT****")
    later = body[: body.index("ORCA NUMERICAL FREQ")].replace("-76.4259", "-76.3000")
    first = body.replace("ORCA TERMINATED NORMALLY", "")
    banner = "\n$$$$  JOB NUMBER  {} $$$$\n".format
    path.write_text(
        head + mark + banner(1) + first + banner(2) + later + "ORCA TERMINATED NORMALLY"
    )
    (job,) = orca.read(path)
    assert (str(job.level), job.energy) == ("B3LYP/def2-TZVP [VWN5]", -76.425912545290)
    assert job.notes
