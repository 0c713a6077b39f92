"""Build the API reference from the docstrings of ``dftcal.__all__``, as HTML.

uv run python -m scripts.build_api_reference
"""

import argparse
import warnings
from pathlib import Path

import pdoc

import dftcal


def build_api_reference(output_directory: Path) -> None:
    """Write the pages. A name or annotation that pdoc cannot resolve raises `UserWarning`."""
    # pdoc reads the module's dictionary, which lacks the lazily imported names.
    vars(dftcal).update({name: getattr(dftcal, name) for name in dftcal.__all__})
    pdoc.render.configure(docformat="numpy", footer_text=f"dftcal {dftcal.__version__}")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="pdoc")
        pdoc.pdoc("dftcal", dftcal.figures.__name__, output_directory=output_directory)


def main() -> None:
    """Build the reference, and print the path of its index page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-directory", type=Path, default=Path("build/api"))
    output_directory = parser.parse_args().output_directory
    build_api_reference(output_directory)
    print(output_directory / "index.html")


if __name__ == "__main__":
    main()
