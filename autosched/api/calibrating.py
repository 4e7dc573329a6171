"""Fitting a target's cost constants to times that were measured on hardware."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import yaml

from autosched.api.programs import TargetSource, target_of
from autosched.calibration.fit import Fit, error_table, fit, held_out
from autosched.calibration.host import measure_host
from autosched.calibration.observations import COLUMNS, PHASES, Observation, observation_of
from autosched.errors import InputError, suggest
from autosched.files import write_output
from autosched.machines.family import Machine
from autosched.machines.registry import machine_of
from autosched.sheets import Sheet, as_csv, read_sheet
from autosched.targets.constants import Constant, Values, is_of_energy
from autosched.targets.events import Launch
from autosched.targets.target import Target

_log = logging.getLogger("autosched")


@dataclass(frozen=True)
class Calibration:
    """What a fit found."""

    target: Path
    plot: Path | None
    """There is none if only the host was measured."""
    errors: dict[str, dict[str, float]]
    """For each phase: `rows`, and the `mean`, `median` and `max` error on rows left out."""
    fitted: dict[str, tuple[float, float]]
    """The constants that the data determines, before and after."""
    entangled: dict[str, tuple[float, float]]
    """The constants that moved with the fit, though the data does not pin them down."""
    untouched: list[str]
    """The constants on which no row bears."""


def calibrate(
    times: str | Path | None,
    target: TargetSource,
    out: str | Path,
    *,
    keep: Collection[str] = (),
    host: bool = False,
) -> Calibration:
    """Fit the constants to the CSV file `times`, and write a target file and a plot beside it.

    The constants in `keep` stay as they are. Those that the target lacks start from the values
    of its family's typical target.
    With `host`, the host's constants are measured on this computer, and `times` may be None.
    """
    from autosched.plots.calibration import calibration_png, picture_beside  # It loads slowly.

    if times is None and not host:
        raise InputError("give a file of times to fit, or --host to measure this computer")
    path, out, machine = Path(times or ""), Path(out), machine_of(target_of(target))
    given, rules = machine.target.costs or {}, machine.constants
    if out.is_dir() or path.resolve() == out.resolve() or out.suffix == ".png":
        raise InputError(f"{out}: choose another name for the target file, such as fitted.yaml")
    for name in (name for name in keep if name not in rules):
        raise InputError(f"--keep {name}: unknown constant; {suggest(name, rules)}")
    if times is None:
        if not given:
            raise InputError(f"{target}: it has no cost constants for the host's to join")
        measured, changes = _host_constants(machine.values, keep)
        write_output(out, _as_yaml(machine.target, given | measured))
        return Calibration(out, None, {}, changes, {}, [])
    rows = [
        observation_of(row, path.parent, machine.target, True) for row in _sheet(path, machine).rows
    ]
    if not (rows := [row for row in rows if row.seconds]):
        raise InputError(f"{path}: no row has a time under scatter_ms, kernel_ms or gather_ms")
    costs = {n: x for n, x in _borrowed_costs(machine).items() if not (given and n in keep)} | given
    defining = [name for name, rule in rules.items() if rule.is_fitted == "if missing"]
    fixed = {*keep, *(name for name in rules if rules[name].is_fitted == "never")}
    fixed.update(name for name in defining if name in given)
    start = machine_of(machine.target.model_copy(update={"costs": costs})).values
    free = [name for name in costs if name not in fixed]
    guessed = [name for name in costs if name not in given]
    found, predicted = fit(rows, start, free, guessed), held_out(rows, start, free, guessed)
    if given:  # What the target leaves out stays out, unless the rows need it.
        needed = {*given, *found.determined, *found.entangled, *defining}
        costs = {name: constant for name, constant in costs.items() if name in needed}
    measured, changes = _host_constants(start, keep) if host else ({}, {})
    costs |= _constants(found, costs, rows, path.name) | measured
    write_output(out, _as_yaml(machine.target, costs))
    pairs = list(zip(rows, predicted, strict=True))
    points = {x: [(o.seconds[x], p[x]) for o, p in pairs if x in o.seconds] for x in PHASES}
    write_output(plot := picture_beside(out), calibration_png(points))
    fitted, entangled = (
        {name: (start[name], found.values[name]) for name in names}
        for names in (found.determined, found.entangled)
    )
    fitted |= changes
    untouched = [name for name in free if name in costs and name not in fitted | entangled]
    return Calibration(out, plot, error_table(rows, predicted), fitted, entangled, untouched)


def _host_constants(
    values: Values, keep: Collection[str]
) -> tuple[dict[str, Constant], dict[str, tuple[float, float]]]:
    """Return this computer's constants, and their values before and after."""
    measured = {name: x for name, x in measure_host().items() if name not in keep}
    return measured, {name: (values[name], x.value) for name, x in measured.items()}


def predict(times: str | Path, target: TargetSource) -> str:
    """Return the CSV file `times`, with the modelled time of each phase added to each row."""
    path, machine = Path(times), machine_of(target_of(target))
    if not machine.has_costs:
        raise InputError(f"{target}: it has no cost constants, so it has no device time")
    sheet, values = _sheet(path, machine), machine.values
    added = [f"model_{phase}_ms" for phase in PHASES]
    kept = [n for n, name in enumerate(sheet.header) if name.strip().lower() not in added]
    lines: list[list[object]] = [[*(sheet.header[n] for n in kept), *added]]
    for row in sheet.rows:
        modelled = observation_of(row, path.parent, machine.target, False).modelled(values)
        lines.append(
            [*(row.cells[n] for n in kept), *(f"{s * 1e3:.6g}" for s in modelled.values())]
        )
    return as_csv(lines)


def _sheet(path: Path, machine: Machine) -> Sheet:
    """Other columns are the user's own, but a misspelt one would silently get its default."""
    sheet = read_sheet(path)
    names, known = sheet.rows[0].columns, (*COLUMNS, *machine.kernel_columns)
    missing = [name for name in known if name not in names]
    for name in (name for name in names if name not in known and not name.startswith("model_")):
        for meant in get_close_matches(name, missing, n=1, cutoff=0.75):
            _log.warning("%s: the column '%s' is not read; did you mean '%s'?", path, name, meant)
    return sheet


def _borrowed_costs(machine: Machine) -> dict[str, Constant]:
    typical = machine.typical_target
    return {
        name: Constant(value=constant.value, source=f"borrowed from {typical}, as a first guess")
        for name, constant in (target_of(typical).costs or {}).items()
        if not is_of_energy(name)
    }


def _constants(
    found: Fit, costs: Mapping[str, Constant], rows: Sequence[Observation], source: str
) -> dict[str, Constant]:
    """A constant that the rows do not determine counts as measured only if it did before."""
    launches = (x for row in rows for x in row.events if isinstance(x, Launch))
    bits, rules = max((x.operand_bits for x in launches), default=0), rows[0].machine.constants
    return {
        name: Constant(
            value=found.values[name],
            source=f"fitted to {source}{', which does not determine it' if is_entangled else ''}",
            measured=not is_entangled or costs[name].measured,
            up_to=bits if rules[name].is_per_bit else None,
        )
        for names, is_entangled in ((found.determined, False), (found.entangled, True))
        for name in names
    }


def _as_yaml(target: Target, costs: Mapping[str, Constant]) -> str:
    data = {
        **target.model_dump(include={"family"}, exclude_defaults=True),
        "hierarchy": [x.model_dump(mode="json", exclude_defaults=True) for x in target.hierarchy],
        "costs": {name: x.model_dump(exclude_none=True) for name, x in costs.items()},
    }
    return yaml.safe_dump(
        data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200
    )
