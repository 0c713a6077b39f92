"""Rows of results."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import pandas as pd

Row = TypeVar("Row")


class Records(Sequence[dict[str, Any]]):
    """Rows as dictionaries that are made when asked for, so that a million take no memory."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self._rows = rows
        self._names = [
            column.name
            for column in (fields(rows[0]) if rows else ())
            if not column.metadata.get("optional")
            or any(value is not None for value in map(attrgetter(column.name), rows))
        ]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return next(self._iter_records([self._rows[index]]))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._iter_records(self._rows)

    def _iter_records(self, rows: Sequence[Any]) -> Iterator[dict[str, Any]]:
        values = map(attrgetter(*self._names), rows) if rows else ()
        return (dict(zip(self._names, row, strict=True)) for row in values)


class Results(list[Row]):
    """A list of rows that converts to a DataFrame."""

    def to_records(self) -> list[dict[str, Any]]:
        """Return each row as a dictionary, without the optional columns that no row fills."""
        return list(Records(self))

    def to_frame(self) -> "pd.DataFrame":
        """Return the rows as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.to_records())

    def _repr_html_(self) -> str:
        return format_html_table(self.to_records())


def format_html_table(records: list[dict[str, Any]]) -> str:
    """Return rows as Jupyter shows a DataFrame, with their text escaped."""
    import pandas as pd

    return pd.DataFrame(records).to_html(max_rows=60, na_rep="", index=False, notebook=True)


OPTIONAL = {"optional": True}


def compute_interval(
    value: float, half_width: float, unit_size: float
) -> tuple[float, float, float, float]:
    """Return a value, its half-width and its interval's ends, divided by `unit_size`."""
    return (
        value / unit_size,
        half_width / unit_size,
        (value - half_width) / unit_size,
        (value + half_width) / unit_size,
    )
