"""Reading the files that users type."""

import pytest

from autosched.files import read_text


@pytest.mark.parametrize(
    ("note", "encodings"),
    [
        *((note, ("utf-8", "utf-8-sig", "utf-16")) for note in ("✓", "µs ± 2 → ok", "测量", "Ã©")),
        *(
            (note, ("utf-8", "cp1252"))
            for note in ("né", "5 € – “µs”", "<meta charset='koi8-r'> é")
        ),
    ],
)
def test_text_is_read_in_the_encoding_that_it_was_saved_in(tmp_path, note, encodings):
    for encoding in encodings:
        (tmp_path / "t.csv").write_bytes(f"kernel,note\r\nadd,{note}\r\n".encode(encoding))
        assert read_text(tmp_path / "t.csv", 1000) == f"kernel,note\nadd,{note}\n"
