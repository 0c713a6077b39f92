"""Notes for a job at a level that has no correction, and how to narrow its interval."""

import shlex
from functools import cache

from dftcal.chemistry.estimates import Estimate
from dftcal.core.errors import EngineError
from dftcal.core.level import CUSTOM_BASIS, Level
from dftcal.core.sample import Sample
from dftcal.model.matching import describe_nearest_level
from dftcal.thermo.measured import get_measured_elements

_MIN_CALCULATION_WEIGHT = 0.005


def list_estimate_notes(estimate: Estimate) -> list[str]:
    """Return how far an estimated value depends on the user's energy, and how to narrow it."""
    if not estimate.is_estimated:
        return []
    text = f"No correction is fitted for {estimate.correction.level or 'this table'}"
    calculation_weight = 1 - estimate.structure_share
    if calculation_weight < _MIN_CALCULATION_WEIGHT:
        text += (
            ", and no other molecule given at it can cancel this one's atoms. So your energy says "
            "nothing about this value, which is from the structure, and from GFN2-xTB if that ran."
        )
    else:
        text += ", so it is estimated from your own jobs."
    near_miss_note = describe_nearest_level(estimate.correction.level)
    return [
        text,
        *[near_miss_note] * bool(near_miss_note and estimate.sample.job),
        suggest_interval_narrowing(estimate.sample),
    ]


def suggest_interval_narrowing(sample: Sample) -> str:
    """Return advice on how to narrow the interval of an estimated value."""
    advice = "To narrow the interval, give more molecules at this level together"
    return f"{advice}. {_suggest_calibration_commands(sample)}" if sample.job else f"{advice}."


def _suggest_calibration_commands(sample: Sample) -> str:
    """Return the commands that calibrate the level of a job, and then correct it."""
    assert sample.species
    assert sample.job
    symbols, level = sorted(sample.species.composition), sample.job.level
    if level is None or not level.covers(level):
        return "Its basis set is not identified. Run it with a named one, or print it (#P gfinput)."
    if missing_symbols := [symbol for symbol in symbols if symbol not in get_measured_elements()]:
        return (
            f"No measured molecule with {', '.join(missing_symbols)} is packaged, so a "
            "calibration needs your own: `dftcal calibrate JOBS --references TABLE -o mine.json`."
        )
    elements_option = f"--elements {','.join(dict.fromkeys([*'CHNO', *symbols]))}"
    if sample.path is None:
        return (
            f"Or calibrate it: run the molecules from `dftcal suggest {elements_option} "
            "-o calibration`, give their results to `dftcal.calibrate`, and pass its correction "
            "as the model."
        )
    job_path = shlex.quote(str(sample.path))
    # An input for another molecule cannot be copied from a job with a custom basis.
    like_option = f" --like {job_path}" * (level.basis != CUSTOM_BASIS and level.geometry is None)
    inputs = "INPUT..." if level.geometry else job_path
    text = (
        f"Or calibrate it: `dftcal suggest {elements_option}{like_option} -o calibration`, run "
        "those 20 jobs at this level, `dftcal calibrate calibration -o mine.json`, and "
        f"`dftcal correct {inputs} --model mine.json`."
    )
    if like_option and _can_run_locally(level):
        text += f" Or let dftcal run them: `dftcal calibrate {elements_option}{like_option} --run`."
    return text


@cache
def _can_run_locally(level: Level) -> bool:
    from dftcal.engines.plan import plan_stages

    try:
        plan_stages(level, frequencies=False)
    except EngineError:
        return False
    return True
