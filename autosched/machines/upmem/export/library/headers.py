"""The headers of an exported folder, which hold each template once for each of its types.

C needs a function before its callers, and the templates are listed in that order.
"""

import re
from functools import cache
from pathlib import Path
from string import Template
from textwrap import indent

from autosched.machines.upmem.export import chips
from autosched.machines.upmem.export.element_types import C_TYPES, CType
from autosched.machines.upmem.export.library.constants import fixed_point_constants, float_constants
from autosched.machines.upmem.export.templates import filled

_FOLDER = Path(__file__).parent
_ALONE = re.compile(r"^( +)\$(\w+)$", re.MULTILINE)
_TYPES = dict.fromkeys(C_TYPES.values())


@cache
def routines_header() -> str:
    integers = [_placeholders(type) for type in _TYPES if type.kind == "integer"]
    single, double = (_placeholders(type) for type in _TYPES if type.kind == "float")
    parts = [
        _instances("integers", *integers),
        _instances("bytewise", {}),
        _instances("floats", single, double),
        _instances("halves", {}),
        _instances("fma", single, double),
        _instances("quarters", single, double),
        _instances("elementary", single, double),
        _instances("powers", double),
        _instances("fixed_point", single | fixed_point_constants()),
    ]
    return filled("routines.h", functions="\n".join(parts))


@cache
def tasklet_header() -> str:
    parts = [
        _instances("opaque", {}),
        _instances("dma", {}),
        _instances("elements", *map(_placeholders, _TYPES)),
        _instances("guard", {"GUARD_WORDS": str(chips.GUARD_BYTES // chips.WORD)}),
    ]
    return filled("tasklet.h", functions="\n".join(parts))


@cache
def _placeholders(type: CType) -> dict[str, str]:
    bits = 8 * type.size
    return {
        "T": type.name,
        "N": type.suffix,
        "U": f"uint{bits}_t",
        "W": f"uint{max(bits, 32)}_t",
        "BITS": str(bits),
        "LONG": "ll" if bits == 64 else "",
        "WORD": str(chips.WORD // type.size),
        **(float_constants(bits) if type.kind == "float" else {}),
    }


def _instances(template: str, *placeholders: dict[str, str]) -> str:
    text = (_FOLDER / f"{template}.c.in").read_text(encoding="utf-8")
    return "\n".join(_substituted(text, values) for values in placeholders)


def _substituted(text: str, values: dict[str, str]) -> str:
    """A placeholder that stands alone on its line may take several lines, at its indentation."""
    text = _ALONE.sub(lambda match: indent(values[match[2]], match[1]), text)
    return Template(text).substitute(values)
