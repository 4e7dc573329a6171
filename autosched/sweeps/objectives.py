"""A sweep that names no objective goes on under the one that its folder began with."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autosched.documents import read_document
from autosched.driver.default_objective import as_begun
from autosched.errors import InputError
from autosched.store.trial import MEASURES, ObjectiveName
from autosched.sweeps.grid import Grid


def with_begun_objectives(grid: Grid, path: Path) -> Grid:
    """A new cell takes the objective of the stored sweep, so that it compares with the others."""
    begun = _stored_objective(path)
    cells = [replace(x, config=as_begun(x.config, path / x.name, begun)) for x in grid.cells]
    base = grid.data["base"]
    if begun and base.get("objective") is None:
        base = base | {"objective": begun}
    return replace(grid, cells=cells, data=grid.data | {"base": base})


def _stored_objective(path: Path) -> ObjectiveName | None:
    with suppress(InputError):  # A new sweep has no such file.
        data = read_document(path / "sweep.yaml").data
        base = data.get("base") if isinstance(data, Mapping) else None
        named = base.get("objective") if isinstance(base, Mapping) else None
        return next((name for name in MEASURES if name == str(named).lower()), None)
    return None
