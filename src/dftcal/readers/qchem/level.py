"""The level of theory in a Q-Chem input.

Any option that may change the energy becomes a setting, so that no correction matches by accident.
"""

import re
from collections.abc import Sequence

from dftcal.core.calculation import Kind
from dftcal.core.level import RESTRICTED_OPEN, Level
from dftcal.readers import bases, common, conventions, printout

CORRELATED = re.compile(
    r"mp[234]|^(cc|qci|cas)|cis|eom|adc|2-?(gp-?)?plyp|dsd|xyg|\(2\)|dh\b|pbe0-2|pwpb95|x-2"
)
KINDS: dict[Kind, str] = {
    "saddle point": "^ts",
    "scan": "^pes_scan",
    "path": "^(rpath|aimd|[fg]sm|pi[mc][dc])",
}
_FALSE_VALUES = ("false", "0", "none")
_IGNORED_VARIABLES = re.compile(
    r"jobtype|method|exchange|correlation|basis|dft_d|purecart|n_frozen_core|unrestricted|gui"
    r"|(scf|geom_opt|mem|sym|cpscf|diis|max|thresh|print|nbo|aux_basis|ri|xc_smart|fd)_\w+"
    r"|(xc|nl)_grid|thresh|s2thresh|symmetry|no_reorient|\w+_symmetry|gen_scfman|incdft|incfock"
    r"|ideriv|fdiff_\w+|nbo|aux_basis|final_vibrational_analysis|basis2|basis_lin_dep_thresh|basisprojtype|input_bohr|doraman"
    r"|wavefunction_analysis|pop_mulliken|lowdin_population|chelpg|resp_charges|hirshfeld|cm5"
    r"|molden_format|make_cube_files|plots|iqmol_fchk|vibman_print|internal_stability\w*|isotopes"
    r"|stability_analysis|cc_(memory|\w*conv\w*|max_iter|backend)|ao2mo_disk|fast_xc|use_libqints"
    r"|moprop|skip_charge_self_interact|occ_ri_k|pri?nt\w*|set_iter|\w*print\w*|\w+_convergence"
    r"|(esp|moprop|rca|gdm|rpath|aimd|fsm|incdft|cis|response)_\w+|rpa|anhar\w*|time_step|run_nbo6"
    r"|multipole_order|blas3_dft|parallel_tasks|pdiag_on|integrals_buffer|direct_scf|varthresh"
    r"|symmetry_\w+|write_wfn|state_analysis|nto_pairs|(geom_opt2|gen_scfman|z_extrap)\w*"
)
_IGNORED_SECTIONS = re.compile(
    r"rem|molecule|end|basis|aux_basis\w*|geom_opt|opt|plots|nbo|isotopes|archive"
    r"|pcm|solvent|smx|cosmo|scan|ecp"
)
_DISPERSIONS = {"d3_bj": "D3(BJ)", "d3_zero": "D3", "empirical_grimme3": "D3", "d4": "D4"}
# A bare D3 leaves the choice of damping to the program.
_DISPERSIONS |= {"d2": "D", "empirical_grimme": "D", "d3": "D3(auto)"}
_FUNCTIONAL_PAIRS = {"pbe pbe": "pbe", "b88 lyp": "blyp", "b lyp": "blyp", "becke lyp": "blyp"}
_FUNCTIONAL_PAIRS |= {"tpss tpss": "tpss", "pw91 pw91": "pw91"}
_EXCHANGE_ONLY = ("pbe", "revpbe", "rpbe", "pw91", "tpss", "scan", "r2scan")


def parse_rem_variables(deck: str) -> dict[str, str]:
    """Return the ``$rem`` section of a lower-case input."""
    section = "\n".join(re.findall(r"(?s)\$rem\b(.*?)\$end", deck))
    pairs = re.findall(r"(?m)^[ \t]*(\w+)[ \t=]+(\S+)", section)
    return {key.replace("job_type", "jobtype"): value for key, value in pairs}


def find_input_fault(deck: str, rem: dict[str, str]) -> str:
    """Return the reason why no job with this input can be used, if there is one."""
    active = [key for key, value in rem.items() if value not in _FALSE_VALUES]
    if any(re.match(r"solvent_method|smx_solvation|svp|chemsol|sol_order", key) for key in active):
        return common.SOLVENT
    if "phess" in active or re.search(r"\$opt\b[^$]*\b(constraint|fixed)\b", deck):
        return common.FROZEN
    if "qm_mm_interface" in active:
        return common.LAYERED
    return common.EXCITED if "cis_state_deriv" in active else ""


def get_method_name(rem: dict[str, str]) -> str:
    """Return the method in lower case, whether ``METHOD`` or the older pair of keys gives it."""
    exchange, correlation = rem.get("exchange", "hf"), rem.get("correlation", "none")
    if "method" in rem:
        name = rem["method"]
    elif correlation in _FALSE_VALUES:
        name = f"{exchange} exchange" if exchange in _EXCHANGE_ONLY else exchange
    else:
        name = f"{exchange} {correlation}".removeprefix("hf ")
    return re.sub(r"^ri-?(?=mp2)", "", _FUNCTIONAL_PAIRS.get(name, name)).replace("omega", "w")


def build_input_level(
    deck: str, rem: dict[str, str], text: str, multiplicity: int, numbers: Sequence[int] = ()
) -> Level:
    """Name the level of a job from its lower-case input and its printout."""
    settings = [
        f"{key}={value}"
        for key, value in rem.items()
        if value not in (*_FALSE_VALUES, "def2-ecp", "gen", "general")
        and not _IGNORED_VARIABLES.fullmatch(key)
    ]
    sections = re.findall(r"(?m)^[ \t]*\$(\w+)", deck)
    settings += [name for name in sections if not _IGNORED_SECTIONS.fullmatch(name)]
    if rem.get("jobtype") in ("bsse", "eda"):
        settings.append(rem["jobtype"])

    basis, elements = _read_basis(deck, rem, text, numbers)
    settings += elements
    # The digits of PURECART stand for h, g, f and d functions, and 2 means Cartesian.
    if "purecart" in rem:
        shells = zip(reversed(rem["purecart"]), ("6D", "10F"), strict=False)
        settings += filter(None, [" ".join(name for digit, name in shells if digit == "2")])
    elif re.match(r"(?i)(3-21|4-31|6-31)\+*g", basis):
        settings += conventions.get_cartesian_settings(basis)

    method = get_method_name(rem)
    if CORRELATED.search(method):
        default = "fc" if "Core orbitals will be frozen" in text else "0"
        if (core := rem.get("n_frozen_core", default)) != "fc":
            settings.append(conventions.ALL_ELECTRON if core == "0" else conventions.CHOSEN_CORE)
    if multiplicity > 1 and rem.get("unrestricted") in _FALSE_VALUES:
        settings.append(RESTRICTED_OPEN)
    dft_d = rem.get("dft_d", "false")
    dispersion = "" if dft_d in _FALSE_VALUES else _DISPERSIONS.get(dft_d, dft_d.upper())
    return conventions.name_level("Q-Chem", method.upper(), dispersion, basis, settings)


def _read_basis(
    deck: str, rem: dict[str, str], text: str, numbers: Sequence[int]
) -> tuple[str, list[str]]:
    name = rem.get("basis", "")
    is_custom = name.startswith(("gen", "mixed"))
    # An auxiliary basis is announced in the same words, later; a basis for the guess, earlier.
    basis_match = re.search(r"Requested basis set is (\S+)", text)
    if basis_match and "basis2" not in rem:
        name, is_custom = basis_match[1], is_custom or basis_match[1] == "non-standard"
    potentials = (
        dict(_parse_definitions("ecp", deck)) if rem.get("ecp", "").startswith("gen") else {}
    )
    if not (is_custom or potentials):
        return name, []
    default = [(label, name) for label in (bases.ANY_ELEMENT, *potentials)]
    assignments = [
        (label, f"{basis} ecp {potentials[label]}" if label in potentials else basis)
        for label, basis in (_parse_definitions("basis", deck) if is_custom else default)
    ]
    return bases.name_basis(numbers, assignments, text)


def _parse_definitions(section: str, deck: str) -> list[tuple[str, str]]:
    return bases.parse_basis_definitions(printout.find_last_group(rf"\${section}\b([^$]*)", deck))
