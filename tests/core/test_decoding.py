import pytest

from dftcal.core.files import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ["cm⁻¹", "name,energy,frequencies / cm⁻¹\nslab,0,\nCO,-1,7.0e+01 8.0e+01", "ΔH° ± Å²"]
)
def test_unicode_text_is_unchanged(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_windows_text_is_decoded():
    assert decode_text("name,café ± 1\r\n".encode("cp1252")) == "name,café ± 1\n"
