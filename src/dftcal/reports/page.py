"""One self-contained HTML page for a result."""

import base64
import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment
from matplotlib.figure import Figure

import dftcal
from dftcal.core.arguments import wrap_public
from dftcal.core.files import PathLike, write_atomically
from dftcal.reports.contents import Panel, build_sections

MAX_TABLE_ROW_COUNT = 5000
_TEMPLATE_PATH = Path(__file__).with_name("page.html")
_STYLE = {"font.size": 9, "svg.hashsalt": "dftcal", "text.usetex": False, "text.parse_math": True}


@wrap_public
def report(
    result: Any,
    path: PathLike | None = None,
    *,
    unit: str | None = None,
    confidence_level: float = 0.95,
) -> str:
    """Return a page that opens offline and leads with the answer; with a `path`, write it too.

    Parameters
    ----------
    result
        From `dftcal.fit`, `calibrate`, `correct`, `compute`, `reaction`, `rate` or `compare`.
    unit
        For a fit: the unit to show, if not the correction's own.
    confidence_level
        That with which the rows of `correct`, `compute` or `reaction` were made.
    """
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"image": _render_image, "cell": _format_cell}
    summary, *details = build_sections(result, unit, confidence_level)
    template = environment.from_string(_TEMPLATE_PATH.read_text(encoding="utf-8"))
    page = template.render(
        summary=summary,
        sections=details,
        version=dftcal.__version__,
        max_row_count=MAX_TABLE_ROW_COUNT,
    )
    if path is not None:
        write_atomically(path, page.encode(errors="replace"))
    return page


def _render_image(panel: Panel) -> str:
    """Return a figure as an image data URL, in which no script can run."""
    content = io.BytesIO()
    # A user-supplied name may contain a glyph that the font lacks.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        size = (3.2, 2.5) if panel.is_small else (5.2, max(3.6, 1 + 0.21 * panel.row_count))
        figure = Figure(size, layout="constrained")
        panel.draw(ax=figure.subplots())
        figure.savefig(content, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:z.2f}" if 20 <= abs(value) < 1e6 or not value else f"{value:z.4g}"
    return "" if value is None else str(value)
