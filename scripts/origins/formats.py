"""The text of tables and geometries, which is the same on every system."""

from collections.abc import Iterable, Sequence

import pandas as pd


def format_csv(table: pd.DataFrame) -> str:
    """Return a table as CSV."""
    return str(table.to_csv(index=False, lineterminator="\n"))


def format_xyz_frame(
    symbols: Sequence[str], positions: Iterable[Sequence[float]], **tags: object
) -> str:
    """Return one frame of extended XYZ."""
    title = " ".join(f'{key}="{value}"' for key, value in tags.items())
    atoms = zip(symbols, positions, strict=True)
    lines = "".join(f"{symbol} {x:.6f} {y:.6f} {z:.6f}\n" for symbol, (x, y, z) in atoms)
    return f"{len(symbols)}\n{title}\n{lines}"
