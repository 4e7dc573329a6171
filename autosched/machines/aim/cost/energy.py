"""The energy of AiM's commands. Each grows with the bytes or the products that it handles."""

from autosched.machines.aim.constants import AimChip
from autosched.machines.aim.layout.clock import Activity
from autosched.targets.batched import Batched
from autosched.targets.constants import Values


def joules_of(activity: Activity, chip: AimChip, values: Values) -> Batched:
    """Return what the channels take beyond their standby with no row open."""
    rows = activity.rows_in_all_banks * chip.banks + activity.rows_in_one_bank
    written = activity.biases + activity.copied + activity.written_in_all_banks * chip.banks
    over_pins = activity.buffered + activity.biases + activity.read + activity.written_in_all_banks
    commands = activity.multiplied + activity.copied + over_pins
    by_byte = (
        rows * chip.columns * values["activate_byte_pj"]
        + activity.read * values["read_byte_pj"]
        + written * values["write_byte_pj"]
        + over_pins * values["pin_byte_pj"]
    )
    picojoules = (
        by_byte * chip.column_bytes
        + activity.multiplied * (chip.banks * chip.lanes) * values["product_pj"]
        + activity.row_commands * values["row_command_pj"]
        + commands * values["column_command_pj"]
    )
    open_seconds = activity.open_cycles / values["clock_mhz"] * 1e-6
    return picojoules * 1e-12 + open_seconds * values["open_row_watts"]
