"""What `tune` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autosched.plots.markup import paragraph, table
from autosched.schedule.schedule import Schedule
from autosched.store.remarks import caveats, legend
from autosched.store.result import Summary
from autosched.store.result_tables import schedule_table
from autosched.store.result_types import SummaryDict
from autosched.store.verdicts import misfit


@dataclass(frozen=True)
class Result:
    """What a run found. A notebook shows it as a table."""

    folder: Path
    schedule: Schedule | None
    """The winner. It is None if the run has no trial."""
    summary: SummaryDict
    """The content of `result.json`."""
    description: dict[str, Any] | None = field(repr=False)
    """The content of `schedule.json`."""

    def _repr_html_(self) -> str:
        summary = Summary.model_validate(self.summary)
        notes = [
            *misfit(summary),
            *caveats(summary),
            *legend(summary),
            f"Run folder: {self.folder}",
        ]
        return "\n".join([table(*schedule_table(summary)), *map(paragraph, notes)])
