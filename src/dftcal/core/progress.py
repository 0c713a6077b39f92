"""Progress of long work, on standard error."""

import sys
from typing import Any

PROGRESS_DELAY_SECONDS = 3.0
_LOG_INTERVAL_SECONDS = 30


def show_progress(
    description: str,
    total: int,
    unit: str,
    delay: float = PROGRESS_DELAY_SECONDS,
    enabled: bool = True,
) -> Any:
    """Return a progress bar that appears after `delay` seconds, and seldom updates a log file."""
    from tqdm import tqdm

    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=not (enabled and total),
        delay=delay,
        mininterval=0.1 if sys.stderr.isatty() else _LOG_INTERVAL_SECONDS,
        smoothing=0,
    )
