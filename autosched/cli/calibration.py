"""What `calibrate` prints."""

from textwrap import fill

from autosched.api.calibrating import Calibration
from autosched.cli.tables import cell, lines_of
from autosched.store.result_tables import tabulate


def findings(found: Calibration) -> str:
    errors = {"rows": cell("rows", str)}
    errors |= {name: cell(name, "{:.1%}".format) for name in ("mean", "median", "max")}
    lines = ["Cross-validated error, on rows left out of the fit:"]
    lines += lines_of(
        tabulate([(f"  {phase}", row) for phase, row in found.errors.items()], errors)
    )
    lines = lines if found.errors else ["The host is one core of this computer."]
    for title, constants in (
        ("Fitted:" if found.errors else "Measured:", found.fitted),
        (
            "Not determined by the data, which fixes them only together with others:",
            found.entangled,
        ),
    ):
        rows = [(f"  {name}", {"before": a, "after": b}) for name, (a, b) in constants.items()]
        columns = {side: cell(side, "{:.4g}".format) for side in ("before", "after")}
        lines += ["", title, *lines_of(tabulate(rows, columns))] if rows else []
    if found.untouched:
        names = fill(", ".join(found.untouched), 90, initial_indent="  ", subsequent_indent="  ")
        lines += ["", "Not determined, since no row bears on them; left as they were:", names]
    plot = [f"Plot: {found.plot}"] if found.plot else []
    return "\n".join([*lines, "", f"Target: {found.target}", *plot])
