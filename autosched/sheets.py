"""CSV files, as any spreadsheet saves and opens them."""

import csv
import io
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from autosched.errors import InputError
from autosched.files import read_text

MAX_BYTES = 4 << 20
MAX_ROWS = 5000

_HEADER = re.compile(r'(?im)^(.*[,;\t])?[" ]*(kernel|program)[" ]*([,;\t]|$)')
_FORMULA = re.compile(r"(?![+-][\d.]+$)[=+\-@\t\r]")

# It warns that it cannot decode an empty file, which each reader reports in its own words.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())
_NUMBER = re.compile(r"[\d.,]*\d([eE][+-]?\d+)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""Its one mark may set off decimals or thousands."""
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '\u202f])\d{3}(\1\d{3})*")


@dataclass(frozen=True)
class SheetRow:
    place: str
    cells: list[str]
    """The cells as they were typed."""
    columns: dict[str, int]
    decimal_marks: frozenset[str]
    """The decimal marks that the file's other numbers, or its delimiter, give away."""

    def text(self, column: str) -> str:
        return self.cells[self.columns[column]].strip() if column in self.columns else ""

    def error(self, column: str, message: str) -> InputError:
        return InputError(f"{self.place}: {column}: {message}")

    def number(self, column: str) -> float | None:
        """Return a number above 0, or None for an empty cell."""
        if not (text := self.text(column)):
            return None
        plain = text.replace(" ", "")
        if _AMBIGUOUS.fullmatch(plain):
            decimal = self._decimal_mark_for(column, plain)
        else:
            decimal = _decimal_mark_in(plain) or "."
        if decimal in plain or _GROUPED.fullmatch(plain):
            plain = plain.replace("," if decimal == "." else ".", "")
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            value = 0
        if not (isfinite(value) and 1e-12 < value < 1e15):
            raise self.error(column, f"expected a number above 0, not {text[:40]!r}")
        return value

    def _decimal_mark_for(self, column: str, number: str) -> str:
        """Return how the file marks decimals, if that settles a number such as 1,234."""
        if "." in number and self.decimal_marks != {","}:
            return "."
        if "," in number and len(self.decimal_marks) == 1:
            return next(iter(self.decimal_marks))
        raise self._ambiguity(column, number)

    def _ambiguity(self, column: str, number: str) -> InputError:
        whole, decimal = re.sub(r"\D", "", number), number.replace(",", ".")
        return self.error(
            column, f"'{number}' may mean {whole} or {float(decimal):g}; write {whole} or {number}0"
        )

    def count(self, column: str, most: int, default: int | None = None) -> int:
        text = self.text(column)
        if _AMBIGUOUS.fullmatch(text) and text.endswith("000") and self.decimal_marks == {","}:
            raise self._ambiguity(column, text)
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
    rows: list[SheetRow]


def _decimal_mark_in(cell: str) -> str | None:
    """Return the decimal mark that a cell proves its file to use, if it proves one."""
    marks = re.findall("[.,]", cell)
    if not (marks and _NUMBER.fullmatch(cell)) or _AMBIGUOUS.fullmatch(cell):
        return None
    if _GROUPED.fullmatch(cell):  # Its marks set off thousands.
        return "," if marks[0] == "." else "."
    return marks[-1] if marks.count(marks[-1]) == 1 else None


def read_sheet(path: Path) -> Sheet:
    """Commas, semicolons or tabs part the cells. Empty rows, and titles, are skipped."""
    text = read_text(path, MAX_BYTES)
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
    shown = (_decimal_mark_in(cell.replace(" ", "")) for _, cells in body for cell in cells)
    marks = frozenset(filter(None, shown))
    if not marks and delimiter == ";":  # Spreadsheets choose it where the comma marks decimals.
        marks = frozenset(",")
    rows: list[SheetRow] = []
    for line, cells in body:
        if any(map(str.strip, cells[len(header) :])):
            raise InputError(f"{path}:{line}: {len(cells)} cells, under {len(header)} columns")
        padded = (cells + [""] * len(header))[: len(header)]
        rows.append(SheetRow(f"{path}:{line}", padded, columns, marks))
    return Sheet(header, rows)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """A spreadsheet must not run the user's text as a formula, so such a cell is quoted."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
