"""A CSV file, as any spreadsheet saves it."""

import csv
import io
import re
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from autosched.errors import InputError
from autosched.files import read_text

MAX_BYTES = 4 << 20
MAX_ROWS = 5000

_HEADER = re.compile(r'(?im)^(.*[,;\t])?[" ]*(kernel|program)[" ]*([,;\t]|$)')
_DECIMAL_COMMA = re.compile(r"\d[\d. ]*,\d+([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '\u202f])\d{3}(\1\d{3})*")


@dataclass(frozen=True)
class Row:
    place: str
    cells: list[str]
    """As they were typed."""
    columns: dict[str, int]
    decimal_comma: bool

    def text(self, column: str) -> str:
        return self.cells[self.columns[column]].strip() if column in self.columns else ""

    def error(self, column: str, message: str) -> InputError:
        return InputError(f"{self.place}: {column}: {message}")

    def number(self, column: str) -> float | None:
        """Above 0, or None for an empty cell."""
        if not (text := self.text(column)):
            return None
        plain = text.replace(" ", "")
        if "," in plain and "." in plain:  # The last of the two marks the decimals.
            plain = plain.replace("," if plain.rfind(".") > plain.rfind(",") else ".", "")
        elif not self.decimal_comma and _GROUPED.fullmatch(plain):
            plain = plain.replace(",", "")
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            value = 0
        if not (isfinite(value) and 1e-12 < value < 1e15):
            raise self.error(column, f"expected a number above 0, not {text[:40]!r}")
        return value

    def count(self, column: str, most: int, default: int | None = None) -> int:
        text = self.text(column)
        if _GROUPED.fullmatch(text) and not re.fullmatch(r"\d+\.000", text):
            value = int(re.sub(r"\D", "", text))
        else:
            value = self.number(column) or default
        if value is None:
            raise self.error(column, "this kernel needs a value here")
        if value != int(value) or value > most:
            raise self.error(column, f"expected a whole number up to {most:,}, not {text[:40]!r}")
        return int(value)


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[Row]


def read_sheet(path: Path) -> Sheet:
    """Commas, semicolons or tabs part the cells. Empty rows, and titles, are skipped."""
    text = read_text(path, MAX_BYTES, fallback="cp1252")
    if found := _HEADER.search(text):  # Lines above it are blanked, so that numbers stay true.
        text = "\n" * text.count("\n", 0, found.start()) + text[found.start() :]
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: this is not valid CSV: {error}") from None
    if not 2 <= len(lines) <= MAX_ROWS + 1:
        raise InputError(f"{path}: expected a header and 1 to {MAX_ROWS:,} rows")
    (first, header), *body = lines
    while not header[-1].strip():
        header.pop()
    names = ["_".join(name.lower().split()) for name in header]
    for name in (name for name in names if name and names.count(name) > 1):
        raise InputError(f"{path}:{first}: the column '{name}' is given twice")
    columns = {name: number for number, name in enumerate(names)}
    decimal_comma = delimiter == ";" or any(
        _DECIMAL_COMMA.fullmatch(cell.strip()) and not _GROUPED.fullmatch(cell.strip())
        for _, cells in body
        for cell in cells
    )
    rows: list[Row] = []
    for line, cells in body:
        if any(map(str.strip, cells[len(header) :])):
            raise InputError(f"{path}:{line}: {len(cells)} cells, under {len(header)} columns")
        padded = (cells + [""] * len(header))[: len(header)]
        rows.append(Row(f"{path}:{line}", padded, columns, decimal_comma))
    return Sheet(header, rows)
