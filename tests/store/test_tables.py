"""`summary.csv` is read back by the schema that wrote it."""

import pytest

from autosched.errors import InputError
from autosched.store.tables import (
    MEASURE_COLUMNS,
    PHASE_COLUMNS,
    SummaryRow,
    read_summary,
    summary_as_csv,
)

HEADER = SummaryRow.header(["search.seed"], ["dpu"])
ROW = {"cell": "a", "search.seed": "1", "state": "complete", "device_s": 1e-5, "verified": True}


def test_a_row_is_read_as_it_was_written(tmp_path):
    path = tmp_path / "summary.csv"
    path.write_text(summary_as_csv([dict.fromkeys(HEADER) | ROW]))
    assert read_summary(path)["a"].model_dump(exclude_none=True) == ROW
    assert {*PHASE_COLUMNS, *MEASURE_COLUMNS} <= set(HEADER)


@pytest.mark.parametrize(
    ("column", "text", "expected"),
    [("wall_s", "nan", "seconds"), ("wall_s", "5k", "seconds"), ("verified", "?", "true or false")],
)
def test_a_damaged_value_is_located(tmp_path, column, text, expected):
    path = tmp_path / "summary.csv"
    path.write_text(f"cell,state,{column}\na,complete,{text}\n")
    with pytest.raises(InputError, match=rf"summary\.csv:2: {column}: expected {expected}"):
        read_summary(path)
