"""Tables are read as any spreadsheet saves them."""

import csv
import io
import random

import pytest

from autosched import InputError
from autosched.sheets import read_sheet


@pytest.mark.parametrize("seed", range(30))
def test_any_spreadsheets_file_reads_alike(tmp_path, seed):
    pick = random.Random(seed).choice
    delimiter, encoding = pick(",;\t"), pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    group, point = pick([("", "."), (",", "."), ("", ","), (".", ",")][2 * (delimiter == ";") :])
    rows = [
        [pick(["rows", " Rows ", "ROWS"]), pick(["kernel_ms", "Kernel ms"]), "Kernel", "né", ""],
        [f"1{group}048{group}576", f"1{group}234{point}5", "add", "x", ""],
        ["", "", "", ""],
        [pick(["1000", f"1{point}00E+03"]), f"0{point}125"],
    ]
    text = io.StringIO()
    quoting = pick([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    (tmp_path / "t.csv").write_bytes(
        (pick(["", f"sep={delimiter}\r\n", "Our kernel times\n\n"]) + text.getvalue()).encode(
            encoding
        )
    )
    read = [
        (r.count("rows", 1 << 30), r.number("kernel_ms"))
        for r in read_sheet(tmp_path / "t.csv").rows
    ]
    assert read == [(1048576, 1234.5), (1000, 0.125)]


@pytest.mark.parametrize(
    ("other", "value"), [("36,41", 3.077), ("1.036,4", 3.077), ("36.41", 3077)]
)
def test_the_other_cells_tell_a_decimal_comma_from_a_thousands_one(tmp_path, other, value):
    (tmp_path / "t.csv").write_text(f"kernel\tkernel_ms\nadd\t3,077\nadd\t{other}\n")
    assert read_sheet(tmp_path / "t.csv").rows[0].number("kernel_ms") == value


@pytest.mark.parametrize(
    "text", ["kernel\tkernel_ms\nadd\t3,077\n", "kernel;kernel_ms\nadd;3.077\nadd;0,5\n"]
)
def test_an_ambiguous_number_gets_a_message(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=r"t.csv:2: kernel_ms: .* may mean 3077 or 3.077"):
        read_sheet(tmp_path / "t.csv").rows[0].number("kernel_ms")
