"""The fixed parts of an exported folder, which lie in `template/`."""

from pathlib import Path
from string import Template

_FOLDER = Path(__file__).parent / "template"
EMULATOR = _FOLDER / "emulator"


class _Template(Template):
    delimiter = "@@"  # A Makefile is full of dollar signs.


def filled(name: str, **values: object) -> str:
    """Return a file of the folder, with a value for each `@@placeholder`."""
    return _Template((_FOLDER / f"{name}.in").read_text(encoding="utf-8")).substitute(values)


def emulator_files() -> dict[str, str]:
    paths = sorted(EMULATOR.glob("*.[ch]"))
    return {f"emulator/{path.name}": path.read_text(encoding="utf-8") for path in paths}
